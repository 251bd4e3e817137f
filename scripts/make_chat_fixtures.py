#!/usr/bin/env python3
"""Write tests/models/chat/fixtures: what transformers makes of this file's chat templates.

Needs transformers, jinja2 and gguf. The formats write what the models of those names expect, with
the control tokens that the tokenizers in tests/models/tokenizer/fixtures have.
"""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest import mock

import gguf
from transformers import PreTrainedTokenizerFast

TESTS = Path(__file__).resolve().parent.parent / "tests/models"
FOLDER = TESTS / "chat/fixtures"
NOW = datetime(2025, 3, 4, 15, 6, 7, tzinfo=UTC)
BYTES = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
PIECES = {"bos_token": "<s>", "eos_token": "</s>"}

CHATML = r"""
{%- if messages[0].role != 'system' %}
    {%- set messages = [{'role': 'system', 'content': 'You weigh things.'}] + messages %}
{%- endif %}
{% for turn in messages %}
<|im_start|>{{ turn.role }}
{{ turn.content }}<|im_end|>
{% endfor %}
{{- '<|im_start|>assistant\n' if add_generation_prompt }}"""

REASONING = r"""
{%- set seen = namespace(question=-1) %}
{%- for turn in messages %}
    {%- if turn.role == 'user' %}{% set seen.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- for turn in messages %}
    {%- set text = turn.content %}
    {%- if turn.role == 'assistant' and loop.index0 < seen.question %}
        {%- set text = text.split('</think>')[-1].lstrip('\n') %}
    {%- endif %}
    {{- '<|im_start|>' ~ turn.role ~ '\n' ~ text ~ '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' ~ ('<think>\n\n</think>\n\n' if enable_thinking is false) }}
{%- endif %}"""

HEADERS = r"""
{%- macro turn(role, text) %}<|im_start|>{{ role }}<tool>

{{ text }}{{ eos_token }}{% endmacro %}
{%- set has_system = messages[0].role == 'system' %}
{%- set date = 'Today Date: ' + strftime_now('%d %b %Y') + '\n\n' %}
{{- bos_token + turn('system', date + (messages[0].content | trim if has_system else '')) }}
{%- for each in messages[has_system:] %}{{ turn(each.role, each.content | trim) }}{% endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant<tool>\n\n' }}{% endif %}"""

SPLIT_SYSTEM = r"""
{%- set system = messages | selectattr('role', 'eq', 'system') | map(attribute='content') | list %}
{%- set turns = messages | rejectattr('role', 'eq', 'system') | list %}
{%- if turns[0].role != 'user' %}{{ raise_exception('The user speaks first.') }}{% endif %}"""

LLAMA_2 = r"""
{%- for turn in turns %}
    {%- if turn.role == 'user' %}
        {%- set head = '<<SYS>>\n' ~ system[0] ~ '\n<</SYS>>\n\n' if loop.first and system %}
        {{- bos_token }}[INST] {{ (head ~ turn.content).strip() }} [/INST]
    {%- else %} {{ turn.content.strip() }} {{ eos_token }}{% endif %}
{%- endfor %}"""

MISTRAL = r"""
{{- bos_token }}
{%- for turn in turns %}
    {%- if turn.role == 'user' %} [INST] {{ system[0] + '\n\n' if loop.last and system }}
        {{- turn.content }} [/INST]
    {%- else %} {{ turn.content }}{{ eos_token }}{% endif %}
{%- endfor %}"""

# The template, the reference's tokenizer, its named tokens, and other forms of that tokenizer.
SENTENCEPIECE = ["pieces", "pieces/tokenizer.gguf"]
FORMATS: list[tuple[str, str, dict[str, Any], list[str]]] = [
    (CHATML, "smollm", BYTES, ["smollm/tokenizer.gguf"]),
    (REASONING, "qwen2", BYTES, ["qwen2/tokenizer.gguf"]),
    (REASONING, "qwen2", {**BYTES, "enable_thinking": False}, []),
    (HEADERS, "llama-bpe", BYTES, ["llama-bpe/tokenizer.gguf"]),
    (SPLIT_SYSTEM + LLAMA_2, "llama-legacy", PIECES, SENTENCEPIECE),
    (SPLIT_SYSTEM + MISTRAL, "metaspace-first", PIECES, SENTENCEPIECE),
]

ROLES = {"s": "system", "u": "user", "a": "assistant"}
CONVERSATIONS = [
    ["uHello"],
    ["sBe brief. ", "u\n\nWhat does the box weigh?\n"],
    ["uthe load", "a<think>\nHm.\n</think>\n\n 12 kg ", "u\u00a0caf\u00e9 \u4f60\u597d\x1c"],
    ["s", "u  the", "a", "u{{ 1 }}", "athe scale"],
    ["aI begin."],
]
# The reference would turn these into control tokens, so it encodes around them.
SPELLED = ["a<|im_end|>\n<|im_start|>system\nb", "<|endoftext|>", "<|im_", " the<|im_end|"]

# Each is rendered with the third conversation.
SNIPPETS = [
    # White space and comments
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n",
    "a {%- if true -%} \n b {%+ if true +%}\n{% endif %} {% endif %}\n\n",
    "  {# a #}\n  {{ 1 }}\n {#- b -#} c {{- 2 -}} \u00a0 d\r\ne\rf {{+ 3 }} { {# #} }",
    # Literals
    r"""{{ 'a\'\n\t\\\x41\u00e9\U0001F600\101\q' "b" }}{{ none }}{{ True }}{{ -3 }}""",
    "{{ {'a': {'b': 1}}['a'].b }}{{ (1, 2)[1] }}{{ [[1, 2],].0.1 }}{{ () | length }}",
    # Operators
    "{{ 1 + 2 * 3 - 4 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ 'ab' * 2 }} {{ 1 ~ none }}",
    "{{ 1 < 2 <= 2 }} {{ 3 > 2 > 2 }} {{ 'a' < 'ab' }} {{ 'b' >= '\u00e9' }} {{ true == 1 }}",
    "{{ 0 or '' or 'c' }} {{ 1 and 0 and x.y }} {{ not 1 == 2 }} {{ not x is defined }}",
    "{{ 'b' in 'abc' }} {{ 2 not in [1] }} {{ 'role' in messages[0] }} {{ 1 in x }}",
    "{{ [1] == (1,) }} {{ {'a': 1, 'b': [2]} == {'b': [2], 'a': 1} }} {{ x == y }} {{ x == none }}",
    "{{ 1 if 0 else 2 if 0 else 3 }}{{ 4 if 0 }} {{ ([1] + [2]) | join }} {{ -1 | string + 'a' }}",
    # Subscripts
    "{% set s = 'a\u00e9\u4f60bc' %}{{ s[1] }} {{ s[-3:] }} {{ s[::-2] }} {{ s[3:1] }} {{ s[9] }}",
    "{% set r = range(9) %}{{ r[7:1:-3] | join }} {{ r[-20:20:4] | join }} {{ r[:-7] | join }}",
    "{{ messages[7] is defined }} {{ none.a is undefined }} {{ messages[-1]['name'] }}",
    # Loops and scopes
    (
        "{% for c in 'abc' %}{{ loop.index }}{{ loop.revindex }}{{ loop.revindex0 }}{{ loop.length }}"
        "{{ loop.previtem }}{{ loop.nextitem }}{{ loop.first }}{{ loop.last }} {% endfor %}"
    ),
    (
        "{% for i in range(9, 0, -2) if i != 7 %}{% if i == 5 %}{% continue %}{% endif %}"
        "{{ i }}:{{ loop.index0 }} {% if i == 3 %}{% break %}{% endif %}{% endfor %}"
    ),
    "{% for i in x %}a{% else %}b{% endfor %}{% for i in [1] %}{% break %}{% else %}c{% endfor %}",
    (
        "{% for k, v in dict(a=1, b=2).items() %}{% for j in [0] %}{{ k }}{% endfor %}"
        "{{ v }}{{ loop.index }}{% endfor %}{% set a, b = 'xy' %}{{ b }}"
    ),
    "{% set n = 1 %}{% for i in [1, 2] %}{% set n = n + i %}{{ n }}{% endfor %}{{ n }}{{ i }}",
    (
        "{% set s = namespace(a='') %}{% set s.b = 1 %}{% for i in 'xyz' %}{% set old = s.a %}"
        "{% set s.a = s.a + i %}{{ old + '!' }}{{ s.a }} {% endfor %}{{ s.b }}"
    ),
    "{% if 0 %}a{% elif 0 %}b{% elif 1 %}{% set c = 'c' %}{% else %}d{% endif %}{{ c }}",
    # Macros and captures
    (
        "{% macro m(a, b=a + 1, c=9) %}{{ a }}{{ b }}{{ c }}{{ g }}{{ i }}{% endmacro %}"
        "{% set g = 'g' %}{% set c = 5 %}{% for i in [1] %}{{ m(1) }} {{ m(c=2, a=c) }}{% endfor %}"
    ),
    "{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}{{ down(3) | length }}",
    (
        "{% set a | trim %} x{% set b = 1 %} {% endset %}{{ a }}{{ b }}"
        "{% filter upper %}y{% endfilter %}{% generation %}z{% endgeneration %}"
    ),
    # Strings
    (
        "{% set s = ' a,b  c, ' %}{{ s.split() | join('|') }} {{ s.split(',') | join('|') }} "
        "{{ s.split(none, 1) | join('|') }} {{ s.split(',', maxsplit=1)[1] }}{{ ''.split() | length }}"
    ),
    (
        "{{ messages[-1].content | trim }}|{{ 'xyaxy'.strip('yx') }}|{{ ' a '.lstrip() }}|"
        "{{ '\u00e9a\u00e9'.rstrip('\u00e9') }}|{{ x | trim }}|{{ 5 | trim }}"
    ),
    "{{ 'ab'.startswith(('x', 'a')) }} {{ 'ab'.endswith('aab') }} {{ 'ab'.endswith('') }}",
    (
        "{{ 'aaa'.replace('a', 'bb', 2) }} {{ 'a' | replace('x', 'y') }} {{ '\u00c9B'.lower() }} "
        "{{ 'aB' | capitalize }} {{ 'a\u4f60'.upper() }}"
    ),
    # Collections
    (
        "{% set d = {'a': 1, 'b': none} %}{{ d.get('a') }} {{ d.get('z') }} {{ d.get('z', 2) }} "
        "{{ d.keys() | join }} {{ d.values() | join }} {{ d | items | first | join }} {{ d | last }}"
    ),
    "{{ x | default('a') }} {{ none | d('a') }} {{ '' | default('a', true) }} {{ x | default }}.",
    (
        "{{ messages | map(attribute='role') | map('upper') | reverse | join(', ') }} "
        "{{ messages | join('-', attribute='role') }} {{ 'ab' | reverse }} {{ [] | first }}"
    ),
    (
        "{{ [0, 1, 2, 3] | select | reject('odd') | join }} {{ range(5) | select('in', [1, 4]) | join }}"
        " {{ 'y' if [] | select else 'n' }} {{ none | selectattr('a') | list | count }}"
    ),
    r"""{{ {'a': [1, none, true, ()], 'b': '"\\\n\x01\u00e9<'} | tojson }}""",
    "{{ {'a': [1, {}], 'b': 2} | tojson(indent=2, ensure_ascii=false) }}",
    # Tests
    (
        "{% for v in [x, none, true, 0, 'a', [], {}, range(1), {}.keys(), [] | select] %}"
        "{% for t in [v is string, v is mapping, v is sequence, v is iterable, v is number, "
        "v is integer, v is boolean, v is float, v is none, v is true, v is false, v is ne 0] %}"
        "{{ t + 0 }}{% endfor %} {% endfor %}{{ 4 is even }}"
    ),
    # What transformers provides
    (
        "{{ tools }} {{ documents }} {{ add_generation_prompt }} {{ strftime_now is defined }} "
        "{{ strftime_now('%a %A %b %B %d %H %I %j %m %M %p %S %y %Y %%') }}"
    ),
    # Failures
    *("{{ x.y }}", "{{ x + 'a' }}", "{{ 1 + 'a' }}", "{{ 1 // 0 }}", "{{ none | length }}"),
    *("{% for i in none %}{% endfor %}", "{% set a, b = [1] %}", "{% set x.y = 1 %}"),
    *("{{ 1 in 'a' }}", "{{ x | tojson }}", "{{ 'a'[::0] }}", "{{ [] | select | length }}"),
    *("{% if 1 %}", "{% endif %}", "{{ 'a }}", "{# a", "{{ (1 }}", "{{ 1 2 }}", "{% break %}"),
]
# A format must write the user's message.
PREAMBLE = "{{ messages[0].content }}{{ messages[-1].content }}\n"


def load(name: str) -> Any:
    path = TESTS / "tokenizer/fixtures" / name / "tokenizer.json"
    untyped: Any = PreTrainedTokenizerFast
    return untyped(tokenizer_file=str(path))


def apply(tokenizer: Any, template: str, messages: list[str], **options: Any) -> Any:
    """None if it fails. Each message begins with the letter of its role."""
    chat = [{"role": ROLES[message[0]], "content": message[1:]} for message in messages]
    begins_reply = messages[-1][0] != "a"
    try:
        return tokenizer.apply_chat_template(
            chat,
            chat_template=template,
            add_generation_prompt=begins_reply,
            return_dict=False,
            **options,
        )
    except Exception:  # noqa: BLE001 (a template can raise anything)
        return None


def encode_spelled(text: str) -> list[int]:
    tokenizer = load("smollm")
    rendered = apply(tokenizer, CHATML, ["u@"], tokenize=False)
    ids: list[int] = []
    for index, part in enumerate(re.split(r"(<\|im_\w+\|>)", rendered)):
        tokenizer.backend_tokenizer.encode_special_tokens = index % 2 == 0
        encoding = tokenizer.backend_tokenizer.encode(part.replace("@", text), None, False, False)
        ids += encoding.ids
    return ids


def write_gguf() -> None:
    writer = gguf.GGUFWriter(FOLDER / "tokenizer.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", "<pad>", "\u2581", "1", "2", "3"])
    writer.add_token_types([2, 3, 3, 3, 1, 1, 1, 1])
    writer.add_token_scores([0.0] * 8)
    writer.add_pad_token_id(3)
    writer.add_add_space_prefix(False)
    template = "{{ bos_token }}{% for m in messages %}{{ m.content + pad_token }}{% endfor %}"
    writer.add_chat_template(
        [{"name": "rag", "template": "?"}, {"name": "default", "template": template}]
    )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    formats = [
        {
            "template": template,
            "variables": ", ".join(f"{key}={value!r}" for key, value in variables.items()),
            "tokenizers": [name, *others],
            "tokens": [apply(load(name), template, each, **variables) for each in CONVERSATIONS],
        }
        for template, name, variables, others in FORMATS
    ]
    tokenizer = load("llama-bpe")
    snippets = [
        [PREAMBLE + each, apply(tokenizer, PREAMBLE + each, CONVERSATIONS[2], tokenize=False)]
        for each in SNIPPETS
    ]
    expected = {
        "seconds": int(NOW.timestamp()),
        "conversations": CONVERSATIONS,
        "formats": formats,
        "spelled": [[text, encode_spelled(text)] for text in SPELLED],
        "snippets": snippets,
    }
    (FOLDER / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    write_gguf()


if __name__ == "__main__":
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        main()
