"""Trains a scikit-learn pipeline, catches its faulty export, and writes a proven model.onnx."""

import sys
import textwrap

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import bridge

frame, diagnoses = load_breast_cancer(return_X_y=True, as_frame=True)
frame = frame[["mean radius", "mean texture", "mean smoothness"]]
frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)  # Real tables have gaps.
training, rows, targets, _ = train_test_split(frame, diagnoses, random_state=0)
model = RandomForestClassifier(n_estimators=20, random_state=0).fit(training, targets)

stock = bridge.validate(model, rows)
wrong = stock.data.engines["dotnet"].mismatched["probabilities"]
print(f"skl2onnx's export: {stock.verdict}, on {wrong} of {len(rows)} rows")
print(f"first step at fault: {stock.stage.name}")
print(textwrap.fill(f"cause: {stock.cause}", 110, subsequent_indent="  "))

ours = bridge.export(model, rows, "model.onnx")
share = ours.coverage.reached / ours.coverage.leaves
print(f"model.onnx: {ours.verdict}, on rows that reach {share:.0%} of the leaves")
sys.exit(ours.exit_code)
