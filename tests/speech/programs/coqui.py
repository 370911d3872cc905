"""XTTS from coqui-tts, loaded from a checkpoint of random weights as its manual describes."""

import tempfile
from pathlib import Path

import torch
from comparison import DEVICE, compare, randomize
from TTS.tts.models.xtts import Xtts
from xtts_checkpoint import make_config, write_checkpoint

TEXT = "It took me quite a long time to find a voice."
WIDTH = 1024
CHUNK = 20 if DEVICE == "cuda" else 4


def speak(use_deepspeed):
    config = make_config(DEVICE)
    model = Xtts(config)
    model.load_checkpoint(config, checkpoint_dir=folder, use_deepspeed=use_deepspeed)
    model.to(DEVICE)
    assert ("forward" in vars(model.gpt.gpt)) == use_deepspeed

    torch.manual_seed(1)
    voice = torch.randn(1, 32, WIDTH), torch.randn(1, 512, 1)
    whole = model.inference(TEXT, "en", *voice)
    torch.manual_seed(1)
    chunks = list(model.inference_stream(TEXT, "en", *voice, stream_chunk_size=CHUNK))
    assert len(chunks) > 1
    results = {name: torch.from_numpy(whole[name]) for name in ("wav", "gpt_latents")}
    return {**results, "streamed wav": torch.cat(chunks)}


with tempfile.TemporaryDirectory() as name:
    torch.manual_seed(0)
    write_checkpoint(folder := Path(name), DEVICE, randomize)
    compare(speak)
