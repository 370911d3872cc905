"""tortoise-tts's own autoregressive model, called as its TextToSpeech calls it."""

import torch
from comparison import DEVICE, compare, randomize
from tortoise.models.autoregressive import UnifiedVoice

WIDTH = 512


def make_model(use_deepspeed, half):
    torch.manual_seed(0)
    model = UnifiedVoice(layers=6, model_dim=WIDTH, heads=8, checkpointing=False).eval()
    randomize(model)
    model.post_init_gpt2_config(use_deepspeed=use_deepspeed, kv_cache=True, half=half)
    assert ("forward" in vars(model.gpt)) == use_deepspeed
    return model.to(DEVICE)


def speak(use_deepspeed):
    results = {}
    for half in (False, True):
        model = make_model(use_deepspeed, half)
        torch.manual_seed(1)
        voice = torch.randn(1, WIDTH, device=DEVICE)
        text = torch.randint(1, 255, (1, 30), device=DEVICE)
        logits = []
        head = model.inference_model.lm_head
        head.register_forward_hook(lambda *call, seen=logits: seen.append(call[-1][:, -1]))
        # In half precision a near tie could send the two runs different ways.
        choice = {"prefix_allowed_tokens_fn": lambda row, before: [row + len(before)]}
        with torch.autocast(DEVICE, torch.float16, enabled=half):
            codes = model.inference_speech(
                *(voice, text),
                do_sample=True,
                top_p=0.8,
                temperature=0.8,
                repetition_penalty=2.0,
                num_return_sequences=16,
                max_generate_length=40,
                **(choice if half else {}),
            )
        precision = "half" if half else "single"
        results |= {f"{precision} codes": codes, f"{precision} logits": torch.stack(logits)}
    return results


compare(speak)
