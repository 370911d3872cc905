"""XTTS from coqui-tts, loaded from a checkpoint of random weights as its manual describes."""

import string
import tempfile
from pathlib import Path

import tokenizers
import torch
from comparison import DEVICE, compare, randomize
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.models.xtts import Xtts

TEXT = "It took me quite a long time to find a voice."
WIDTH = 1024
CHUNK = 20 if DEVICE == "cuda" else 4


def make_config():
    config = XttsConfig()
    config.model_args.gpt_layers = 30 if DEVICE == "cuda" else 1
    config.model_args.gpt_max_audio_tokens = 150 if DEVICE == "cuda" else 12
    config.model_args.gpt_num_audio_tokens = 1026
    config.model_args.gpt_start_audio_token, config.model_args.gpt_stop_audio_token = 1024, 1025
    config.model_args.gpt_use_perceiver_resampler = True
    return config


def write_checkpoint(folder):
    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]"]
    vocabulary = {word: i for i, word in enumerate([*special, *string.ascii_lowercase])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="[UNK]"))
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "vocab.json"))

    config = make_config()
    config.model_args.gpt_number_text_tokens = len(vocabulary)
    model = Xtts(config)
    randomize(model.gpt)
    torch.save({"model": model.state_dict()}, folder / "model.pth")


def speak(use_deepspeed):
    config = make_config()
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
    write_checkpoint(folder := Path(name))
    compare(speak)
