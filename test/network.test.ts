// What a command may reach. Every server here is the test's own, on loopback or in its folder.

import { afterAll, expect, test } from "bun:test";
import { createSocket } from "node:dgram";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { hostsFor } from "../src/system/sandbox/bubblewrap.ts";
import { bytesOf, Resolver, textOf } from "../src/system/sandbox/resolver.ts";
import { put, removeWorlds, testUnder, world } from "./support/runner.ts";

afterAll(removeWorlds);

function listener(unix = undefined) {
  const socket = { open: (client) => void client.end("reached\n"), data() {} };
  const server = Bun.listen(unix ? { unix, socket } : { hostname: "127.0.0.1", port: 0, socket });
  return { port: server.port, [Symbol.dispose]: () => server.stop(true) };
}

/** A client that blocks as it connects. */
const blocking = (host, port) => `bash -c 'cat </dev/tcp/${host}/${port}' 2>/dev/null`;

/** Runs JavaScript, in which `reach` is a client that does not block. */
function script(w, code) {
  const reach = `const net = require("node:net"), reach = (...to) => new Promise((done) =>
    net.connect(...to).on("data", (data) => process.stdout.write(data)).on("error", () => {}).on("close", done));`;
  put(join(w.checkout.dir, "client.js"), reach + code);
  w.env.PATH += `:${process.execPath}`;
  return `'${process.execPath}' client.js`;
}

for (const mode of ["bubblewrap", "landlock", "off"]) {
  const test = testUnder(mode);
  const reached = mode === "off" ? "reached\n" : "";

  test("the network is closed until it is opened", async () => {
    using server = listener();
    const w = world();
    const [closed, open] = [await w.runner(mode), await w.runner(mode, { network: true })];
    const connect = blocking("127.0.0.1", server.port);
    expect((await closed.sh(connect)).output.includes("reached")).toBe(mode === "off");
    expect((await open.sh(connect)).output).toBe("reached\n");
    expect((await closed.sh(connect, { step: "fetch" })).output).toBe("reached\n");
  });

  test("no datagram gets out", async () => {
    const [w, server, got] = [world(), createSocket("udp4"), []];
    await new Promise((done) => server.on("message", (data) => got.push(`${data}`)).bind(0, "127.0.0.1", done));
    const { port } = server.address();
    const send = `const udp = require("node:dgram").createSocket("udp4");
      udp.on("error", () => process.exit()).send("reached\\n", ${port}, "127.0.0.1", () => process.exit())`;
    const command = script(w, send);
    await (await w.runner(mode)).sh(command);
    server.send("end", port, "127.0.0.1");
    while (!got.includes("end")) await Bun.sleep(5);
    server.close();
    expect(got.join("")).toBe(`${reached}end`);
  });

  test("a Unix socket is closed even where the command may read, and open where it may write", async () => {
    const w = world();
    const paths = ["hidden", "read", "write"].map((name) => join(w.home, name, "s"));
    for (const path of paths) mkdirSync(join(path, ".."));
    using _hidden = listener(paths[0]);
    using _read = listener(paths[1]);
    using _write = listener(paths[2]);
    const code = `require("node:fs").symlinkSync(${JSON.stringify(paths[1])}, "link");
      for (const path of ${JSON.stringify([...paths, "link"])}) await reach({ path })`;
    const command = script(w, code);
    const { output, refused } = await (await w.runner(mode, { read: ["~/read"], write: ["~/write"] })).sh(command);
    expect(output.match(/reached/g)).toHaveLength(mode === "off" ? 4 : 1);
    expect(refused.slice(0, 2)).toEqual(mode === "off" ? [] : paths.slice(0, 2));
  });
}

for (const mode of ["bubblewrap", "landlock"]) {
  const test = testUnder(mode);

  test("sandbox.allow opens one address, and each other that is tried is recorded", async () => {
    using database = listener();
    using other = listener();
    const w = world();
    const unblocked = script(w, `await reach(${database.port}, "127.0.0.1"); await reach(${other.port}, "127.0.0.1")`);
    const { sh } = await w.runner(mode, { allow: [`localhost:${database.port}`] });
    const logFile = join(w.top, "log");
    const commands = [blocking("localhost", database.port), blocking("127.0.0.2", database.port), unblocked];
    const { output, refused } = await sh(commands.join("; "), { logFile });
    expect(refused).toEqual([`127.0.0.2:${database.port}`, `127.0.0.1:${other.port}`]);
    expect(output).toBe(`reached\nreached\nregulator: the sandbox refused connections to ${refused.join(", ")}.\n`);
    expect(await Bun.file(logFile).text()).toBe(output);
  });

  // Under Landlock this needs a call that containers often forbid.
  if (mode === "bubblewrap")
    test("a client that watches its socket before it connects hears from an allowed server", async () => {
      using server = listener();
      const w = world();
      const client = `import select, socket
for held in range(12):
    s, watch = socket.socket(), select.epoll()
    s.setblocking(False), watch.register(s, select.EPOLLIN), s.connect_ex(("127.0.0.1", ${server.port}))
    assert watch.poll(20) and s.recv(9) == b"reached\\n"
    watch.unregister(s), s.detach(), watch.close()`;
      put(join(w.checkout.dir, "client.py"), client);
      const { sh } = await w.runner(mode, { allow: [`127.0.0.1:${server.port}`] });
      expect(await sh("/usr/bin/python3 client.py")).toMatchObject({ exitCode: 0, output: "" });
    });

  test("a command reaches the servers that it starts, with a guard or without", async () => {
    const w = world();
    const command = script(
      w,
      `const serve = (...on) => new Promise((done) => { const s = net.createServer((c) => c.end("reached\\n")); s.listen(...on, () => done(s)) });
      await reach((await serve(0)).address().port, "127.0.0.1");
      for (const path of [process.env.TMPDIR + "/s", "s" + process.pid + Date.now()]) { await serve(path); await reach({ path }) }
      process.exit()`,
    );
    for (const trial of [undefined, { write: [] }]) {
      const { output } = await (await w.runner(mode, {}, { trial })).sh(command);
      expect(output).toBe("reached\n".repeat(3));
    }
  });

  test("a socket among the toolchains is closed, with no setting, and with the network open too", async () => {
    const w = world();
    put(join(w.home, ".kit/bin/tool"), "");
    w.env.PATH += `:${w.home}/.kit/bin`;
    const path = join(w.home, ".kit/bin/s");
    using _server = listener(path);
    const command = script(w, `await reach({ path: ${JSON.stringify(path)} })`);
    const { sh } = await w.runner(mode);
    for (const network of [false, true]) expect((await sh(command, { network })).refused).toEqual([path]);
  });

  test("one command's own list narrows its network", async () => {
    using model = listener();
    using other = listener();
    const { sh } = await world().runner(mode, { network: true });
    const both = `${blocking("127.0.0.1", model.port)}; ${blocking("127.0.0.1", other.port)}`;
    expect((await sh(both, { network: [`127.0.0.1:${model.port}`] })).output.match(/reached/g)).toHaveLength(1);
  });
}

test.each(["127.0.0.1", "[::1]", "[::]", "[2001:db8::8:0:1]", "[fe80::]"])(
  "%s is the same after a round trip",
  (ip) => {
    expect(textOf(bytesOf(ip.replace(/[[\]]/g, "")))).toBe(ip);
  },
);

test("the resolver knows the allowed names alone, and notes the others", () => {
  const refused = [];
  const resolver = new Resolver([{ host: "db.test", ip: "127.0.0.9", port: 1 }], (name) => refused.push(name));
  const ask = (name, type) => {
    const labels = name.split(".").flatMap((label) => [label.length, ...Buffer.from(label)]);
    const reply = resolver.reply(Buffer.from([7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, ...labels, 0, 0, type, 0, 1]));
    return { code: reply[3] & 15, answers: reply[7], end: reply.subarray(-4).join(".") };
  };
  expect(ask("DB.test", 1)).toEqual({ code: 0, answers: 1, end: "127.0.0.9" });
  expect(ask("db.test", 28)).toMatchObject({ code: 0, answers: 0 });
  expect(ask("other.test", 1)).toMatchObject({ code: 3, answers: 0 });
  expect(refused).toEqual(["other.test"]);
});

test("in a closed network the machine's name leads to loopback, unless it is allowed", () => {
  const hosts = "127.0.0.1 localhost\n172.17.0.2\tbox";
  expect(hostsFor([], hosts, "box")).toBe("127.0.0.1 localhost\n127.0.0.1 box\n");
  expect(hostsFor([{ host: "box", ip: "172.17.0.2" }], hosts, "box")).toBe("127.0.0.1 localhost\n172.17.0.2 box\n");
  expect(hostsFor([], "127.0.1.1 box\n", "box")).toBeUndefined();
});
