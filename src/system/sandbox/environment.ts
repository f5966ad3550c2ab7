import type { Variables } from "./access.ts";
import { CREDENTIAL, withoutLoginsIn } from "./logins.ts";

const ALLOWED = {
  basics:
    "PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_* NO_COLOR CI XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME",
  proxies: "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY",
  certificates: "SSL_CERT_* *_CA_BUNDLE NODE_EXTRA_CA_CERTS NIX_SSL_CERT_FILE GIT_SSL_CAINFO GIT_SSL_CAPATH",
  git: "GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_EXEC_PATH GIT_*_NAME GIT_*_EMAIL",
  versionManagers: "ASDF_* MISE_* NVM_* FNM_* VOLTA_HOME PYENV_* RBENV_* SDKMAN_DIR NIX_*",
  node: `NODE_OPTIONS NODE_PATH COREPACK_* PNPM_HOME YARN_* BUN_INSTALL* BUN_CONFIG_REGISTRY PLAYWRIGHT_*
    NPM_CONFIG_*REGISTRY NPM_CONFIG_*PROXY NPM_CONFIG_*OFFLINE NPM_CONFIG_CACHE NPM_CONFIG_CAFILE
    NPM_CONFIG_STRICT_SSL NPM_CONFIG_USERCONFIG *NPM_CONFIG_STORE_DIR PNPM_CONFIG_*REGISTRY PNPM_CONFIG_*OFFLINE`,
  python: "PYTHON* PIP_* UV_* POETRY_* CONDA_* VIRTUAL_ENV",
  rust: "CARGO_HOME CARGO_HTTP_* CARGO_NET_* CARGO_REGISTRIES_* RUSTUP_* RUSTFLAGS RUST_BACKTRACE",
  go: "GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOTOOLCHAIN CGO_*",
  others: "JAVA_HOME JAVA_TOOL_OPTIONS MAVEN_* M2_HOME GRADLE_* ANDROID_HOME DOTNET_* GEM_HOME GEM_PATH",
  c: "CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH *LIBRARY_PATH PKG_CONFIG_PATH CMAKE_* SDKROOT DEVELOPER_DIR",
};
/** What a fetch logs in to a registry with. Tokens that only publish are not among them. */
export const REGISTRY_LOGIN =
  /^(NPM_TOKEN|NODE_AUTH_TOKEN|NPM_CONFIG_.*_AUTH.*|(YARN|COREPACK)_NPM_.*|UV_INDEX_.*|POETRY_HTTP_BASIC_.*|CARGO_REGISTRIES_.*)$/i;
/** Spares tools the writes, prompts and connections that they do not need. */
const QUIET = { GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0", npm_config_update_notifier: "false" };

const PATTERNS = Object.values(ALLOWED).flatMap((group) => group.split(/\s+/));
const ALLOWED_NAME = new RegExp(`^(${PATTERNS.join("|").replaceAll("*", ".*")})$`, "i");

/**
 * What a command inherits. `named` is `sandbox.env`, and is passed as it is; `secrets` are kept out even if named there.
 * `CI` is passed on but never set, because it changes what some suites count as a failure.
 */
export function allowedVariables(
  env: Variables,
  named: string[],
  secrets: string[],
  withLogins = false,
): Record<string, string> {
  const passed: Record<string, string> = { ...QUIET };
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined || secrets.includes(name)) continue;
    if (named.includes(name) || (withLogins && REGISTRY_LOGIN.test(name))) passed[name] = value;
    // A wildcard would let in such names as `UV_PUBLISH_TOKEN`.
    else if (ALLOWED_NAME.test(name) && !CREDENTIAL.test(name))
      passed[name] = withLogins ? value : withoutLoginsIn(name, value);
  }
  return passed;
}
