"""A user's program, which never names ds_jit: it speaks in the voice of FOLDER/voice.wav."""

import sys
from pathlib import Path

import torch
import torchaudio
from TTS.tts.models.xtts import Xtts
from xtts_checkpoint import make_config, write_checkpoint

folder = Path(sys.argv[1])
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
write_checkpoint(folder, device)

for name, use_deepspeed in (("plain", False), ("injected", True)):
    config = make_config(device)
    model = Xtts(config)
    model.load_checkpoint(config, checkpoint_dir=folder, use_deepspeed=use_deepspeed)
    model.to(device)
    assert ("forward" in vars(model.gpt.gpt)) == use_deepspeed
    voice = model.get_conditioning_latents(audio_path=[folder / "voice.wav"])
    torch.manual_seed(1)
    speech = model.inference("It took me quite a long time to find a voice.", "en", *voice)
    torchaudio.save(folder / f"{name}.wav", torch.from_numpy(speech["wav"])[None], 24000)
