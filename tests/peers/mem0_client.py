"""Makes calls of mem0's own Python client. It reads one a line, and prints each one's outcome."""

import json
import sys

from mem0 import MemoryClient

for line in sys.stdin:
    method, arguments, options = json.loads(line)
    try:
        if method == "connect":
            client = MemoryClient(api_key=arguments[0], host=arguments[1])
            outcome = {"result": None}
        else:
            outcome = {"result": getattr(client, method)(*arguments, **options)}
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(outcome), flush=True)
