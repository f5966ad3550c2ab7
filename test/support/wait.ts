export async function waitFor(what: string, holds: () => unknown) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await Bun.sleep(20)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
  }
}
