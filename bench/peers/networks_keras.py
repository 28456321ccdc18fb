"""The four networks in Keras, compiled by XLA, with batches prepared ahead and 50 steps to a call."""
import json
import os
import time

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow as tf
from networks_common import channels, column_count, measure_min_scoring_seconds, job, options, read_split, time_step_count

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)

import keras
from keras import layers

dropout_rate, units = options["dropout"], options["units"]


def add_bidirectional_lstm(x, lstm_units):
    return layers.Bidirectional(layers.LSTM(lstm_units // 2, return_sequences=True))(layers.SpatialDropout1D(dropout_rate)(x))


def add_recurrent_encoder(x):
    return layers.Dropout(dropout_rate)(layers.LSTM(units)(layers.SpatialDropout1D(dropout_rate)(add_bidirectional_lstm(x, units))))


def add_channelwise_lstm(x):
    lstm_units = options["channel_units"]
    return add_recurrent_encoder(layers.Concatenate()([add_bidirectional_lstm(add_bidirectional_lstm(keras.ops.take(x, column_indices, axis=2), lstm_units), lstm_units) for column_indices in channels]))


def add_transformer(x):
    x = x + np.random.uniform(-0.05, 0.05, (1, time_step_count, column_count)).astype(np.float32)
    for _ in range(options["blocks"]):
        normalized = layers.LayerNormalization(epsilon=1e-6)(x)
        x = x + layers.MultiHeadAttention(options["heads"], column_count)(normalized, normalized)
        x = x + layers.Dense(column_count)(layers.Dense(options["feed_forward"], "relu")(layers.LayerNormalization(epsilon=1e-6)(x)))
    return layers.Dense(units, "relu")(layers.Dropout(dropout_rate)(layers.BatchNormalization()(layers.GlobalAveragePooling1D()(x))))


def add_mlp(x):
    for _ in range(options["layers"]):
        x = layers.Dropout(dropout_rate)(layers.Dense(units, "relu")(x))
    return x


keras.utils.set_random_seed(1)
train, (test, _) = read_split("train"), read_split("test")
features = keras.Input(test.shape[1:])
hidden = {"lstm": add_recurrent_encoder, "channelwise-lstm": add_channelwise_lstm, "transformer": add_transformer, "mlp": add_mlp}[job["kind"]](features)
model = keras.Model(features, layers.Dense(1)(hidden))
batches = tf.data.Dataset.from_tensor_slices(train).batch(options["batch_size"], drop_remainder=True).cache()
loss = keras.losses.BinaryCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(options["learning_rate"]), loss, jit_compile=True, steps_per_execution=min(50, len(batches)))

epoch_end_times = []
timing_callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: epoch_end_times.append(time.perf_counter()))
model.fit(batches.repeat(), epochs=options["epochs"], steps_per_epoch=len(batches), callbacks=[timing_callback], shuffle=False, verbose=0)

predict = tf.function(model, jit_compile=True)


def predict_logits(batch_size):
    return np.concatenate([predict(test[first_row : first_row + batch_size]) for first_row in range(0, len(test), batch_size)])


scoring_seconds = measure_min_scoring_seconds(predict_logits, [256])
print(json.dumps({"peer": "Keras with XLA", "training": min(np.diff(epoch_end_times)), "scoring": scoring_seconds, "scores": predict_logits(256).ravel().tolist()}))
