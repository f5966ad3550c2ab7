// Writes a tiny llama model whose weights make it give one fixed reply, so a real server can be tested in seconds.
// Its one layer is all zeros, so each token depends only on the last: any token leads to the reply, and that to the end.
const WIDTH = 32;
const ALIGNMENT = 32;
const TYPES = { u32: 4, i32: 5, f32: 6, text: 8, list: 9 };
const KINDS = { normal: 1, unknown: 2, control: 3, byte: 6 };

/** The format that Hermes and Qwen models use for tool calls, from which llama.cpp derives its parser. */
const TEMPLATE = `{% if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;

export const asToolCalls = (calls) =>
  calls
    .map(({ tool, args }) => `<tool_call>\n{"name": "${tool}", "arguments": ${JSON.stringify(args)}}\n</tool_call>`)
    .join("");

const bytes = (array) => Buffer.from(array.buffer);
const u64 = (value) => bytes(BigUint64Array.of(BigInt(value)));
const ENCODE = {
  u32: (value) => bytes(Uint32Array.of(value)),
  i32: (value) => bytes(Int32Array.of(value)),
  f32: (value) => bytes(Float32Array.of(value)),
  text: (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]),
};
const { u32, text } = ENCODE;

function field([key, type, value]) {
  if (!Array.isArray(value)) return [text(key), u32(TYPES[type]), ENCODE[type](value)];
  return [text(key), u32(TYPES.list), u32(TYPES[type]), u64(value.length), ...value.map(ENCODE[type])];
}

/** Single characters, and every pair and triple of letters, which makes about two bytes of a prompt a token. */
function vocabulary(reply) {
  const letters = [..."▁abcdefghijklmnopqrstuvwxyz"];
  const pairs = letters.flatMap((a) => letters.map((b) => a + b));
  const triples = pairs.flatMap((pair) => letters.map((c) => pair + c));
  const raw = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  return [
    ["<unk>", KINDS.unknown],
    ["<|im_start|>", KINDS.control],
    ["<|im_end|>", KINDS.control],
    [reply.replaceAll(" ", "▁"), KINDS.normal],
    ...raw.map((token) => [token, KINDS.byte]),
    ...[...letters, ...pairs, ...triples, '":', '":"', '",', '{"', '"}'].map((token) => [token, KINDS.normal]),
  ];
}

export function fixedReplyModel(reply: string, contextLength: number) {
  const tokens = vocabulary(reply);
  const [END, REPLY] = [2, 3];
  const embedding = new Float32Array(WIDTH * tokens.length);
  const output = new Float32Array(WIDTH * tokens.length);
  for (const id of tokens.keys()) embedding[id * WIDTH + (id === REPLY ? 1 : 0)] = 1;
  output[REPLY * WIDTH] = 20;
  output[END * WIDTH + 1] = 20;
  const ones = (name) => [name, [WIDTH], new Float32Array(WIDTH).fill(1)];
  const zeros = (name) => [`blk.0.${name}`, [WIDTH, WIDTH], new Float32Array(WIDTH * WIDTH)];
  const tensors = [
    ["token_embd", [WIDTH, tokens.length], embedding],
    ["output", [WIDTH, tokens.length], output],
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map(ones),
    ...["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"].map(zeros),
  ];
  const fields = [
    ["general.architecture", "text", "llama"],
    ["general.file_type", "u32", 0],
    ["llama.context_length", "u32", contextLength],
    ["llama.embedding_length", "u32", WIDTH],
    ["llama.feed_forward_length", "u32", WIDTH],
    ["llama.block_count", "u32", 1],
    ["llama.attention.head_count", "u32", 1],
    ["llama.attention.head_count_kv", "u32", 1],
    ["llama.attention.layer_norm_rms_epsilon", "f32", 1e-5],
    ["tokenizer.ggml.model", "text", "llama"],
    ["tokenizer.ggml.tokens", "text", tokens.map(([token]) => token)],
    ["tokenizer.ggml.token_type", "i32", tokens.map(([, kind]) => kind)],
    ["tokenizer.ggml.scores", "f32", tokens.map(([token]) => token.length)],
    ["tokenizer.ggml.bos_token_id", "u32", 1],
    ["tokenizer.ggml.eos_token_id", "u32", END],
    ["tokenizer.chat_template", "text", TEMPLATE],
  ];
  let offset = 0;
  const index = tensors.flatMap(([name, shape, values]) => {
    offset += values.byteLength;
    return [text(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset - values.byteLength)];
  });
  const head = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(fields.length),
    ...fields.flatMap(field),
    ...index,
  ]);
  const padding = Buffer.alloc(-head.length & (ALIGNMENT - 1));
  return Buffer.concat([head, padding, ...tensors.map(([, , values]) => bytes(values))]);
}
