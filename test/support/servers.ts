// What model servers and providers really send, for those that cannot be run here. Numbers and names are ours.

/** Each server's pages about a model `scripted` that is served with 4,096 tokens. */
export const PAGES = {
  // vLLM and SGLang: ModelCard.max_model_len.
  "the server's model list": { "/v1/models": { object: "list", data: [{ id: "scripted", max_model_len: 4096 }] } },
  "llama.cpp": {
    "/v1/models": { data: [{ id: "scripted", meta: { n_ctx_train: 131_072 } }] },
    "/props": { default_generation_settings: { n_ctx: 4096 }, total_slots: 4 },
  },
  Ollama: {
    "/api/ps": {
      models: [
        { name: "other:latest", context_length: 65_536 },
        { name: "scripted:latest", context_length: 4096 },
      ],
    },
  },
  // From its REST documentation.
  "LM Studio": {
    "/api/v1/models": {
      models: [
        {
          key: "scripted",
          max_context_length: 262_144,
          loaded_instances: [{ id: "scripted", config: { context_length: 4096 } }],
        },
      ],
    },
  },
};

const openai = (message) => ({ error: { message } });
/** SGLang, and vLLM in its earlier versions, put the message at the top. */
const flat = (message) => ({ object: "error", message, type: "BadRequestError", param: null, code: 400 });
const anthropic = (type, message) => ({ type: "error", error: { type, message } });
const QUOTA = "You exceeded your current quota, please check your plan and billing details.";

/** Who says it, the kind of failure, the status and the body. */
export const REFUSALS = [
  [
    "vLLM",
    "overflow",
    400,
    flat("This model's maximum context length is 16384 tokens. However, you requested 20000 tokens."),
  ],
  [
    "vLLM's engine",
    "overflow",
    400,
    openai("The decoder prompt (length 17772) is longer than the maximum model length of 16384."),
  ],
  ["vLLM's scheduler", "overflow", 400, flat("Input prompt (36893 tokens) is too long and exceeds limit of 1000")],
  ["vLLM with no room left", "overflow", 400, openai("max_tokens must be at least 1, got -186.")],
  [
    "SGLang",
    "overflow",
    400,
    flat("The input (281421 tokens) is longer than the model's context length (204800 tokens)."),
  ],
  [
    "SGLang's scheduler",
    "overflow",
    400,
    flat("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens)."),
  ],
  [
    "LM Studio",
    "overflow",
    400,
    { error: "The number of tokens to keep from the initial prompt is greater than the context length" },
  ],
  [
    "llama.cpp",
    "overflow",
    400,
    openai("request (5000 tokens) exceeds the available context size (1024 tokens), try increasing it"),
  ],
  ["llama.cpp", "crowded", 500, openai("Context size has been exceeded.")],
  ["llama.cpp", "busy", 503, openai("Loading model")],
  [
    "llama.cpp, quoting the model",
    "transient",
    500,
    openai("Failed to parse input at pos 9: mind the rate limit and context size"),
  ],
  ["Ollama", "busy", 503, openai("server busy, please try again.  maximum pending requests exceeded")],
  ["Ollama", "rejected", 400, openai("tiny:latest does not support tools")],
  ["a gateway", "transient", 503, openai("no healthy upstream")],
  [
    "Anthropic",
    "overflow",
    400,
    anthropic("invalid_request_error", "prompt is too long: 213462 tokens > 200000 maximum"),
  ],
  ["Anthropic", "busy", 529, anthropic("overloaded_error", "Overloaded")],
  [
    "Anthropic",
    "denied",
    400,
    anthropic("invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
  ],
  ["OpenAI", "denied", 429, { error: { message: QUOTA, code: "insufficient_quota" } }],
  ["Gemini", "busy", 429, [{ error: { code: 429, message: QUOTA, details: [{ retryDelay: "34s" }] } }]],
];

/** Serves `pages`, and passes every other request on to the scripted model. */
export function withPages(modelUrl, pages) {
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (pathname in pages) return Response.json(pages[pathname]);
      const body = request.method === "POST" ? await request.text() : undefined;
      return fetch(new URL(pathname, modelUrl), { method: request.method, body, proxy: false });
    },
  });
  return { url: `${server.url}v1`, [Symbol.dispose]: () => void server.stop(true) };
}
