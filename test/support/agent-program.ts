// An agent program for the command host, on the official MCP client. Its argument is a JSON list of steps.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { REGULATOR_MCP_URL, REGULATOR_MCP_TOKEN } = process.env;
const client = new Client({ name: "agent-program", version: "1" });
const requestInit = { headers: { authorization: `Bearer ${REGULATOR_MCP_TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(REGULATOR_MCP_URL), { requestInit }));
console.log(`tools: ${(await client.listTools()).tools.map((tool) => tool.name).join(" ")}`);

for (const { sh, tool, args } of JSON.parse(process.argv[2])) {
  if (sh) await Bun.spawn(["sh", "-c", sh], { stdout: "inherit" }).exited;
  else console.log(`${tool}: ${(await client.callTool({ name: tool, arguments: args })).content[0].text}`);
}
await client.close();
