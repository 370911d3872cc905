"""An XTTS with random weights, of its real size only on a GPU."""

import string

import tokenizers
import torch
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.models.xtts import Xtts


def make_config(device):
    config = XttsConfig()
    config.model_args.gpt_layers = 30 if device == "cuda" else 1
    config.model_args.gpt_max_audio_tokens = 150 if device == "cuda" else 12
    config.model_args.gpt_num_audio_tokens = 1026
    config.model_args.gpt_start_audio_token, config.model_args.gpt_stop_audio_token = 1024, 1025
    config.model_args.gpt_use_perceiver_resampler = True
    return config


def write_checkpoint(folder, device, randomize=None):
    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]"]
    vocabulary = {word: i for i, word in enumerate([*special, *string.ascii_lowercase])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="[UNK]"))
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "vocab.json"))

    config = make_config(device)
    config.model_args.gpt_number_text_tokens = len(vocabulary)
    model = Xtts(config)
    if randomize:
        randomize(model.gpt)
    torch.save({"model": model.state_dict()}, folder / "model.pth")
