"""A scripted model for Harbor's Terminus 2."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class TerminusModel(BaseHTTPRequestHandler):
    """Terminus 2 asks for whole replies, in a JSON of its own, which model.ts does not speak."""

    def do_POST(self):
        prompt = self.rfile.read(int(self.headers["content-length"])).decode()
        requests = self.server.requests
        is_long = "Think hard" in prompt and not any(request["isLong"] for request in requests)
        reply = {
            "analysis": "Let me see. " * (600 if is_long else 1),
            "plan": "Make the file.",
            "commands": [{"keystrokes": "touch /app/made; echo made-$((6*7))\n", "duration": 1}],
            "task_complete": True,
        }
        text = json.dumps(reply)
        size, cached, output = len(prompt) // 4, len(prompt) // 12, len(text) // 4
        requests.append({"promptTokens": size, "cachedTokens": cached, "completionTokens": output, "isLong": is_long})
        usage = {"prompt_tokens": size, "completion_tokens": output, "total_tokens": size + output}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        body = {
            "id": "1",
            "object": "chat.completion",
            "model": "scripted",
            "choices": [choice],
            "usage": {**usage, "prompt_tokens_details": {"cached_tokens": cached}},
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@contextmanager
def terminus_model():
    assert shutil.which("tmux"), "Terminus 2 needs tmux, which the trial borrows from this machine"
    with ThreadingHTTPServer(("127.0.0.1", 0), TerminusModel) as model:
        model.requests = []
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()
