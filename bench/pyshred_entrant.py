"""PySHRED on a case of `bench.history`: an LSTM, 32 lags, 40 modes, up to 400 epochs. Prints RMSE and seconds."""

import sys
import time

import numpy as np
import torch
from pyshred import SHRED, DataManager, SHREDEngine

case = np.load(sys.argv[1])
values, readings = case["values"].T, case["readings"].swapaxes(1, 2)
start = int(0.75 * len(values))
torch.manual_seed(0)
began = time.perf_counter()
# It learns from the same snapshots, and keeps the last of those to decide when to stop.
manager = DataManager(lags=32, train_size=0.65, val_size=0.1, test_size=0.25)
manager.add_data(values, "field", measurements=readings[0], compress=40)
train, validation, _ = manager.prepare()
model = SHRED(sequence_model="LSTM", decoder_model="MLP")
# With its default patience of 20 epochs, it stops on the wake before it has learnt anything.
model.fit(train, validation, num_epochs=400, patience=100, verbose=False)
seconds = time.perf_counter() - began
engine = SHREDEngine(manager, model)
errors = [engine.decode(engine.sensor_to_latent(one))["field"][start:] - values[start:] for one in readings]
print(np.sqrt(np.mean(np.square(errors))), seconds)
