// Makes calls of mem0's own JavaScript client. It reads one a line, and prints each one's outcome.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { MemoryClient } = createRequire(`${process.env.TEST_PEERS}/`)("mem0ai");

let client;
for await (const line of createInterface({ input: process.stdin })) {
  const [method, given, options] = JSON.parse(line);
  try {
    if (method === "connect") {
      client = new MemoryClient({ apiKey: given[0], host: given[1] });
    }
    const result = await (method === "connect" ? client.ping() : client[method](...given, options));
    console.log(JSON.stringify({ result: result ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: `${error.name}: ${error.message}` }));
  }
}
