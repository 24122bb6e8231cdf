// A real OpenID provider (oidc-provider) on loopback. It prints its issuer, and runs until stopped.
// Usage: node identity_provider.mjs PRIVATE_JWK
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const installed = createRequire(`${process.env.TEST_PEERS}/`);
const { Provider } = await import(installed.resolve("oidc-provider"));

const SCOPES = ["thoughtline:read", "thoughtline:write"];
const PROJECTS = { ana: ["blog"], nightly: ["shop", "blog"] };

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  jwks: { keys: [JSON.parse(process.argv[2])] },
  scopes: ["openid", "offline_access", ...SCOPES],
  clients: [
    {
      client_id: "nightly",
      client_secret: "secret",
      grant_types: ["client_credentials"],
      response_types: [],
    },
  ],
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: SCOPES.join(" "), accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: (_, token) => ({ projects: PROJECTS[token.accountId ?? token.clientId] }),
});
server.on("request", provider.callback());
console.log(issuer);
