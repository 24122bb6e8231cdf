"""The HTTP server: REST, and MCP at `/mcp`."""
