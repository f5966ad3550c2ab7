// What an OpenAI-compatible server says of itself. Pi is not loaded for this.
import { badInput } from "../../protocol/errors.ts";
import { listed } from "../../protocol/text.ts";

export interface Window {
  tokens: number;
  source: string;
  configured?: boolean;
  /** Past its window the server drops old messages in silence. It also reports no cached tokens. */
  drops?: boolean;
  /** How many requests it works on at once. */
  slots?: number;
}

/** The fields that are read, of all the pages that are asked for and the entries in their lists. */
interface Page
  extends Partial<Record<"id" | "name" | "parameters", string>>,
    Partial<Record<"max_model_len" | "n_ctx" | "total_slots" | "context_length" | "loaded_context_length", number>>,
    Partial<Record<"default_generation_settings" | "meta" | "config", Page>>,
    Partial<Record<"data" | "models" | "loaded_instances", Page[]>> {}

/** Below this, the instructions and a file or two fill the window. */
export const SMALL_WINDOW = 16_384;
const OLLAMA_DEFAULT = 4096;
const TIMEOUT_MS = { page: 5000, load: 120_000 };
const LOOPBACK = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;

/** An option for `fetch`. A proxy's loopback is not ours, and it must not be shown the prompts. */
export const proxyFor = (url: string): false | undefined =>
  LOOPBACK.test(URL.parse(url)?.hostname ?? "") ? false : undefined;

/** A page that is not there, or is not JSON, is an empty one. */
async function page(url: string, key?: string, body?: object): Promise<Page> {
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const signal = AbortSignal.timeout(body ? TIMEOUT_MS.load : TIMEOUT_MS.page);
  const init = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal, proxy: proxyFor(url) };
  const json = fetch(url, init).then((response) => response.json());
  return (await json.catch(() => ({}))) ?? {};
}

const entries = (list: Page[] | undefined): Page[] => (Array.isArray(list) ? list.filter(Boolean) : []);

/** Ollama settles a model's window as it loads it. An empty request loads it as a session's would. */
async function ollamaWindow(root: string, model: string, key?: string): Promise<number | undefined> {
  await page(`${root}/api/generate`, key, { model });
  const { models } = await page(`${root}/api/ps`, key);
  const loaded = entries(models).find(({ name }) => name === model || name === `${model}:latest`);
  if (loaded?.context_length) return loaded.context_length;
  const { parameters = "" } = await page(`${root}/api/show`, key, { model });
  return Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]) || (loaded && OLLAMA_DEFAULT);
}

/** The window that the model is served with, which is often far less than it was trained for. */
export async function windowAt(baseUrl: string, id: string, key?: string): Promise<Window | undefined> {
  const root = baseUrl.replace(/(\/v1)?\/*$/, "");
  const paths = ["/v1/models", "/props", "/api/ps", "/api/v0/models", "/api/v1/models"];
  const [list, llama, ollama, studio0, studio1] = await Promise.all(paths.map((path) => page(root + path, key)));
  const ours = (all: Page[] | undefined): Page => entries(all).find((entry) => entry.id === id) ?? {};
  const instance = ours(entries(studio1?.models).flatMap((model) => entries(model.loaded_instances)));
  const { max_model_len, meta } = ours(list?.data);
  return [
    { source: "the server's model list", tokens: max_model_len },
    {
      source: "llama.cpp",
      tokens: llama?.default_generation_settings?.n_ctx || meta?.n_ctx,
      slots: llama?.total_slots,
    },
    { source: "Ollama", tokens: ollama?.models && (await ollamaWindow(root, id, key)), drops: true },
    { source: "LM Studio", tokens: instance.config?.context_length, drops: true },
    { source: "LM Studio", tokens: ours(studio0?.data).loaded_context_length, drops: true },
  ].find((said): said is typeof said & Window => typeof said.tokens === "number" && said.tokens > 0);
}

/** The one chat model that a server offers, and its URL, with `/v1` added if that was left out. */
export async function soleModelAt(url: string): Promise<{ endpoint: string; models: string[] }> {
  const endpoint = url.replace(/^(\w+:\/\/[^/]+)\/?$/, "$1/v1").replace(/\/+$/, "");
  const { data } = await page(`${endpoint}/models`);
  const models = entries(data).flatMap(({ id }) => (id && !/embed/i.test(id) ? [`local/${id}`] : []));
  if (models.length === 1) return { endpoint, models };
  const said =
    models.length > 1
      ? `several models: ${listed(models, 50)}`
      : "no model: it is down, loading, empty or wants a key.";
  throw badInput(`${endpoint} lists ${said}`, `Name one: regulator init --endpoint ${endpoint} --model local/NAME`);
}
