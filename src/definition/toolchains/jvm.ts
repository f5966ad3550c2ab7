import type { Folder, Recipe } from "./toolchain.ts";

export function maven({ files, has }: Folder): Recipe {
  const mvn = `${has("mvnw") ? "./mvnw" : "mvn"} --batch-mode`;
  // Surefire fetches its provider only when a test class matches, so `dependency:go-offline` is not enough.
  // Code that does not compile is for the test command to report, not setup.
  const run = `${mvn} --quiet --fail-never test '-Dtest=*#noSuchTest' -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false`;
  return {
    toolchain: "maven",
    test: `${mvn} --offline test`,
    install: { run, inputs: files.filter((file) => /(^|\/)pom\.xml$/.test(file)) },
    write: ["~/.m2/repository", "~/.m2/wrapper"],
  };
}

const FETCH_ALL =
  'allprojects { p -> p.task("fetchAll").doLast { p.configurations.findAll { it.canBeResolved }.each { it.incoming.artifactView { it.lenient(true) }.files.files } } }';

export function gradle({ files, has }: Folder): Recipe {
  const gradle = `${has("gradlew") ? "./gradlew" : "gradle"} --no-daemon --console=plain`;
  // Gradle has no command that only fetches. This resolves what plugins such as JaCoCo declare, and then whatever
  // compiling needs, before it fails to find a test.
  const fetch =
    '-I "$TMPDIR/fetch.gradle" -Dorg.gradle.configuration-cache=false --continue fetchAll test --tests NoSuchTest';
  return {
    toolchain: "gradle",
    test: `${gradle} --offline cleanTest test`,
    install: {
      run: `{ echo '${FETCH_ALL}' > "$TMPDIR/fetch.gradle"; ${gradle} ${fetch} || true; }`,
      lock: has("gradle.lockfile") ? `${gradle} --quiet dependencies --write-locks` : undefined,
      inputs: files.filter((file) => /\.gradle(\.kts)?$|\.versions\.toml$|gradle\.(lockfile|properties)$/.test(file)),
    },
    junit: ["**/build/test-results/**/*.xml"],
    write: ["~/.gradle"],
  };
}
