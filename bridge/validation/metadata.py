"""What an exported file says about itself: its class labels, the values that it refuses, and its proof."""

import hashlib
import json
import os
from dataclasses import asdict

import onnx

from bridge import ir
from bridge.names import match
from bridge.validation.feeds import graph_inputs
from bridge.validation.input_rules import INPUTS, Rules, as_json
from bridge.validation.results import Validation
from bridge.validation.source import Signature

CLASSES, PROOF, CALLER_MUST = "onnx_bridge.classes", "onnx_bridge.proof", "onnx_bridge.caller_must"
SHA256 = "onnx_bridge.sha256"


def with_metadata(result: Validation, signature: Signature, rules: Rules, data_name: str | None) -> bytes:
    """The proven model with its metadata. Protobuf merges joined messages, so the graph's bytes stay."""
    proof = {
        "data": data_name and os.path.basename(data_name),
        "rows": result.rows,
        "probe_rows": result.probes.rows if result.probes else 0,
        "coverage": asdict(result.coverage),
        "columns": [column.name for column in result.columns],
        "verdict": result.verdict,
        "batch_size": result.batch_size,
        "tolerance": asdict(result.tolerance),
        "follows_spread": result.follows_spread,
        "versions": result.versions,
    }
    entries: dict[str, object] = {PROOF: proof, INPUTS: as_json(_by_input(result, rules))}
    if signature.label_rule and signature.label_rule.classes:
        entries[CLASSES] = signature.label_rule.classes
    if signature.caller_must:
        entries[CALLER_MUST] = signature.caller_must
    extra = onnx.ModelProto()
    for key, value in entries.items():
        extra.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False, default=str))
    return result.export.content + extra.SerializeToString()


def for_program(content: bytes) -> dict[str, str]:
    """The metadata of a program for the managed runtime: that of its ONNX file, and that file's hash."""
    entries = {entry.key: entry.value for entry in onnx.ModelProto.FromString(content).metadata_props}
    return entries | {SHA256: hashlib.sha256(content).hexdigest()}


def _by_input(result: Validation, rules: Rules) -> Rules:
    """The rules for each input of the graph, whose name may be spelled otherwise than its column's."""
    names = [given.name for given in graph_inputs(result.export.content)]
    pairs = zip(names, match(names, rules), strict=True)
    return {name: rules[found] for name, found in pairs if found is not None}


def proven_columns(model: ir.Model) -> list[str]:
    """The columns that a file written by `export` was made to give. For any other file there are none."""
    try:
        return [str(name) for name in json.loads(model.metadata_props[PROOF])["columns"]]
    except (KeyError, TypeError, ValueError):
        return []
