"""What the writer writes, the reader reads back."""

from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_reader import YamlDocument
from playcall.authoring.yaml_writer import to_yaml
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.definitions.flow import Flow

PIECES = [
    *"\n\t \xa0\u2028\x85\r#:-,'\"“”{}[]&*!|>~\\é😀a1.e+",
    "no",
    "null",
    "true",
    "007",
    "1e+3",
    "<<",
    "- ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def read_back(definition):
    document = YamlDocument("file.yaml")
    document.parse(to_yaml(definition, comment="one\nline").encode())
    read = validate(document, type(definition), read_value(document, type(definition)))
    assert not document.findings
    return read


@settings(derandomize=True, max_examples=300, deadline=None)
@given(texts, values)
def test_any_text_and_value_reads_back(text, value):
    example = Example.model_validate({"actions": [{"user": text}, {"tool": {"name": "t", "output": value}}]})
    flow = Flow.model_validate({"routes": [{"say": [text, {"text": [text, "b"]}], "set": {"a": value}}]})
    assert read_back(example) == example
    assert read_back(flow) == flow


def test_short_forms_and_no_defaults():
    route = {"page": "next", "say": [{"text": ["It's: done"]}], "intent": "yes.please", "when": "true"}
    flow = Flow.model_validate({"routes": [route], "inputs": {"amount": {"type": "number"}}})
    assert to_yaml(flow) == (
        'inputs:\n  amount: number\nroutes:\n  - {intent: yes.please, say: "It\'s: done", page: next}\n'
    )
