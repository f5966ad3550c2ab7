// The canaries: what is known to be a credential before any session starts.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { isCanary, isEnvFile, isHostCredential } from "../gates/canaries.ts";
import type { CommandHost, Config } from "../protocol/config.ts";
import { namesIn, statOf } from "../system/files.ts";
import { Git } from "../system/git.ts";
import { Secrets } from "../system/redact.ts";
import { REGISTRY_LOGIN } from "../system/sandbox/environment.ts";
import { CREDENTIAL, loginsInUrls, passwordsIn, withoutLogins, withoutLoginsIn } from "../system/sandbox/logins.ts";
import { LOGINS, locator, SETTINGS, settingsFiles } from "../system/sandbox/packages.ts";

/** How the providers that are built into Pi name their keys. */
export const USUAL_KEY = /_(API_KEY|O?AUTH_TOKEN)$/;
const FORGE_TOKEN = /^(GH|GITHUB|GITLAB|GLAB|GITEA|FORGEJO|CI_JOB)_(\w+_)?TOKEN$/;

export const keyVariables = ({ providers }: Config): string[] =>
  Object.values(providers).flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []);

export function variablesOf({ env }: CommandHost): Record<string, string> {
  if (!Array.isArray(env)) return env;
  return Object.fromEntries(env.flatMap((name) => (name in process.env ? [[name, process.env[name] ?? ""]] : [])));
}

/** The passwords that a fetch is given, or that a command could come by with no sandbox. */
async function addLogins(root: string, config: Config, secrets: Secrets): Promise<void> {
  const add = (secret: string): void => secrets.add(secret);
  const { stdout } = await new Git({ dir: root }).attempt(["config", "--list"]);
  for (const text of [stdout.toString(), ...Object.values(process.env)])
    for (const login of loginsInUrls(text ?? "")) add(login);
  for (const [, header = ""] of stdout.toString().matchAll(/\.extraheader=(?:.* )?(\S+)$/gm)) add(header);
  for (const [name, value = ""] of Object.entries(process.env)) {
    const isGiven = REGISTRY_LOGIN.test(name) || config.sandbox.env.includes(name);
    if (FORGE_TOKEN.test(name) || (isGiven && CREDENTIAL.test(name) && isCanary(name, value))) add(value);
    if (config.sandbox.env.includes(name)) for (const password of passwordsIn(name, value)) secrets.addShort(password);
    withoutLoginsIn(name, value, (secret) => isCanary("TOKEN", secret) && add(secret));
  }
  for (const [, text] of settingsFiles(locator(homedir(), process.env), [...SETTINGS, ...LOGINS])) {
    loginsInUrls(text).forEach(add);
    // As .netrc has them.
    for (const [, password = ""] of text.matchAll(/\bpassword +([^\s=]+)/g)) add(password);
    withoutLogins(text, (value) => isCanary("TOKEN", value) && add(value));
  }
}

/** `fromCommit` has the texts of a commit's env files, and the checkout's files in whose place they count. */
export async function knownSecrets(
  root: string,
  committed: string[],
  config: Config,
  fromCommit: { texts: string[]; inPlaceOf: string[] } = { texts: [], inPlaceOf: [] },
): Promise<Secrets> {
  const secrets = new Secrets();
  const keys = [...keyVariables(config), ...Object.keys(process.env).filter((name) => USUAL_KEY.test(name))];
  for (const name of keys) secrets.add(process.env[name] ?? "");
  const given = Object.values(config.hosts).flatMap((host) => Object.entries(variablesOf(host)));
  for (const [name, value] of given) if (isHostCredential(name, value)) secrets.add(value);
  await addLogins(root, config, secrets);
  const carried = config.carry.flatMap((path) =>
    statOf(join(root, path))?.isDirectory()
      ? [...new Bun.Glob("**/*.env*").scanSync({ cwd: join(root, path), dot: true })].map((name) => join(path, name))
      : [path],
  );
  // The ignored files in the root are closed to commands, unless there is no sandbox.
  const paths = new Set([...committed, ...carried, ...namesIn(root)].filter(isEnvFile));
  for (const path of fromCommit.inPlaceOf) paths.delete(path);
  const read = (path: string): Promise<string> => readFile(join(root, path), "utf8").catch(() => "");
  for (const text of [...fromCommit.texts, ...(await Promise.all([...paths].map(read)))])
    for (const [name, value = ""] of Object.entries(parseEnv(text))) if (isCanary(name, value)) secrets.add(value);
  return secrets;
}
