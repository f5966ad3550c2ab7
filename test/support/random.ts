/** A generator whose every draw follows from `seed`. */
export function seeded(...seed: unknown[]) {
  let draws = 0;
  const below = (limit: number) => Number(Bun.hash(JSON.stringify([seed, draws++])) % BigInt(limit));
  const pick = <T>(items: readonly T[]) => items[below(items.length || 1)];
  return {
    below,
    pick,
    chance: (percent: number) => below(100) < percent,
    several: <T>(most: number, make: () => T) => Array.from({ length: below(most + 1) }, make),
    /** A key of `weights`, as often as its value says. */
    weighted: (weights: Record<string, number>) =>
      pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key))),
  };
}
