import threading

import numpy as np

TOPICS = ({"refund", "money"}, {"parcel", "delivery"}, {"password", "login"})


class TopicModel:
    """An embedder that knows three topics, in ASCII alone. It embeds nothing while `running` is cleared."""

    identity = "topics"

    def __init__(self):
        self.loads = 0
        self.encoded = []
        self.running = threading.Event()
        self.running.set()

    def load(self):
        self.loads += 1
        self.running.wait(60)
        return self

    def encode(self, text):
        self.encoded.append(text)
        vector = np.array([bool(topic & set(text.lower().split())) for topic in TOPICS] + [0.01], np.float32)
        return vector / np.linalg.norm(vector)

    def fluency(self, text):
        return float(text.isascii())
