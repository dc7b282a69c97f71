"""Usage: count-prompts.py SAMPLES MODEL_FOLDER. Reads samples as docs/training.md does, and prints for each reply of
weight 1 the prompt that the model's own template makes, with its number of tokens."""

import json
import sys

from datasets import load_dataset
from transformers import AutoTokenizer

samples, model = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(model)
prompts = []
for sample in load_dataset("json", data_files=samples, split="train"):
    messages = sample["messages"]
    for message in messages:
        for call in message.get("tool_calls") or []:
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    for at, message in enumerate(messages):
        if message.get("weight") == 1:
            text = tokenizer.apply_chat_template(
                messages[:at], tools=sample["tools"], add_generation_prompt=True, tokenize=False
            )
            prompts.append({"text": text, "tokens": len(tokenizer.encode(text, add_special_tokens=False))})
print(json.dumps(prompts))
