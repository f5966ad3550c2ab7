import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

export type Access = "none" | "read" | "write";
/** Real paths, and what a command may do under each. The deepest entry decides; with none, it may read. */
export type AccessRules = Map<string, Access>;
export type Variables = Record<string, string | undefined>;

const IN_HOME = ".ssh .gnupg .pi .aws .azure .kube .oci .docker .netrc .git-credentials .tea .vault-token".split(" ");
const IN_CONFIG = "gcloud gh glab-cli tea doctl git/credentials".split(" ");
const MOVED_BY = `PI_CODING_AGENT_DIR AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR
  GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR GLAB_CONFIG_DIR GNUPGHOME`.split(
  /\s+/,
);

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);

/** `path` with no symlinks, whether or not it exists yet. */
export const real = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(real(dirname(path)), basename(path));

export const expandHome = (path: string, home: string): string => resolve(path.replace(/^~(?=\/|$)/, () => home));

export function credentialPaths(home: string, env: Variables): string[] {
  const configs = [join(home, ".config"), env.XDG_CONFIG_HOME || join(home, ".config")];
  return [
    ...IN_HOME.map((name) => join(home, name)),
    ...configs.flatMap((folder) => IN_CONFIG.map((name) => join(folder, name))),
    ...MOVED_BY.flatMap((name) => env[name]?.split(":") ?? []).filter((path) => /^[/~]/.test(path)),
    "/var/run/secrets",
  ]
    .map((path) => real(expandHome(path, home)))
    .filter((path) => !isWithin(path, "/dev"));
}

export function accessTo(path: string, rules: AccessRules): Access {
  return rules.get(path) ?? (path === dirname(path) ? "read" : accessTo(dirname(path), rules));
}
