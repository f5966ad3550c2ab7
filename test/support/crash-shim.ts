// Stops the shipped binary at a chosen step, from outside: a library that is preloaded into it and into its gits.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const SOURCE = `
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static pid_t harness;
static char git[4096];

/* Every process appends to one file, so the offset counts the matching steps of them all. */
static void step(const char *kind, const char *who, const char *what, int both) {
  char line[9000];
  int saved = errno, length = snprintf(line, sizeof line, "%s %s%s", kind, who, what);
  const char *pattern = getenv("CRASH_AT");
  if (!pattern || !fnmatch(pattern, line, 0)) {
    int log = open(getenv("CRASH_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    line[length] = 10;
    syscall(SYS_write, log, line + (pattern ? length : 0), pattern ? 1 : length + 1);
    if (pattern && lseek(log, 0, SEEK_CUR) == atoi(getenv("CRASH_NTH"))) {
      kill(harness, SIGKILL);
      if (both) kill(0, SIGKILL);
    }
    close(log);
  }
  errno = saved;
}

static int path_of(int fd, char *path) {
  char link[32];
  sprintf(link, "/proc/self/fd/%d", fd);
  return readlink(link, path, 4095) > 0 && path[0] == '/';
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  char text[2048];
  if (!getenv("CRASH_PID")) sprintf(text, "%d", getpid()), setenv("CRASH_PID", text, 1);
  harness = atoi(getenv("CRASH_PID"));
  if (strcmp(program_invocation_short_name, "git")) return;
  int at = 1;
  while (at < argc && argv[at][0] == '-') at += strcmp(argv[at], "-c") ? 1 : 2;
  if (at >= argc || !getcwd(text, sizeof text)) return;
  snprintf(git, sizeof git, "%s in %s: ", argv[at], text);
  if (getppid() == harness) step("git", git, "starts", 0);
}

static int did(int result, const char *kind, const char *path) {
  if (result == 0 && getpid() == harness) step(kind, "", path, 0);
  return result;
}

int fsync(int fd) {
  char path[4096] = "";
  int result = REAL(fsync)(fd);
  int log = getpid() == harness && (fcntl(fd, F_GETFL) & O_APPEND) && path_of(fd, path);
  return log ? did(result, "append", path) : result;
}

int rename(const char *from, const char *to) {
  if (*git) step("cut", git, from, 1);
  return did(REAL(rename)(from, to), "rename", to);
}

int renameat(int at, const char *from, int into, const char *to) {
  return did(REAL(renameat)(at, from, into, to), "rename", to);
}

int unlink(const char *path) {
  if (*git && strstr(path, ".lock") && !access(path, F_OK)) step("cut", git, path, 1);
  return did(REAL(unlink)(path), "unlink", path);
}

/* A file that git is checking out has been created, and is still empty. */
ssize_t write(int fd, const void *bytes, size_t size) {
  char path[4096] = "";
  if (*git && fd > 2 && path_of(fd, path) && strstr(path, "/src/")) step("cut", git, path, 1);
  return syscall(SYS_write, fd, bytes, size);
}
`;

/**
 * The `nth` step that matches `pattern`. After an `append`, a `rename` or an `unlink` of its own, and as a `git`
 * starts, the harness dies alone. At a `cut`, git dies with it, holding a lock or with a file half written.
 */
export interface Point {
  pattern: string;
  nth: number;
}

export function buildShim(dir: string) {
  const library = join(dir, "crash.so");
  const args = ["cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-", "-ldl"];
  const { success, stderr } = Bun.spawnSync(args, { stdin: Buffer.from(SOURCE) });
  if (!success) throw new Error(`cc failed:\n${stderr}`);
  return library;
}

/** With no point, every step is written to `log`. */
export const shimVariables = (library: string, log: string, point?: Point) => ({
  LD_PRELOAD: library,
  CRASH_LOG: log,
  ...(point && { CRASH_AT: point.pattern, CRASH_NTH: `${point.nth}` }),
});

/** Steps are named by what they touch, since their order differs between runs. */
export function pointsIn(log: string, root: string): Point[] {
  const seen = new Map<string, number>();
  return readFileSync(log, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => {
      const pattern = line
        .replaceAll(root, "*")
        .replace(/repository-[0-9a-f]{12}/g, "repository-*")
        .replace(/(checkouts|regulator-\d+\/tmp|passes|spares|objects|locks)\/[^\s:]+/g, "$1/*");
      seen.set(pattern, (seen.get(pattern) ?? 0) + 1);
      return { pattern, nth: seen.get(pattern) ?? 0 };
    });
}
