"""Prints how far injected Stable Diffusion pipelines are from the same pipelines left alone.

The errors are relative to the spread of what is compared.
"""

import json
import sys

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402  # isort: skip

import deepspeed  # noqa: E402
import diffusers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

# The UNet's two levels are 80 and 160 channels wide, and have heads of 40 and 160, as in SD 1.5.
UNET = {
    "sample_size": 8,
    "layers_per_block": 1,
    "block_out_channels": (80, 160),
    "attention_head_dim": (2, 1),  # Despite its name, it counts the heads.
    "norm_num_groups": 8,
    "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
    "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    "cross_attention_dim": 48,
}
VARIANTS = {
    "plain": {},
    "wide text": {"cross_attention_dim": 80},
    "guidance embedding": {"time_cond_proj_dim": 16},
}


def make_pipeline(variant):
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(**UNET | VARIANTS[variant])
    for parameter in unet.parameters():  # Biases of zero and norms of one would hide mistakes.
        parameter += 0.04 * torch.randn_like(parameter)
    width = unet.config.cross_attention_dim
    text = transformers.CLIPTextConfig(
        vocab_size=100, hidden_size=width, intermediate_size=64, num_hidden_layers=1
    )
    pipeline = diffusers.StableDiffusionPipeline(
        unet=unet,
        vae=diffusers.AutoencoderKL(block_out_channels=(32,)),
        text_encoder=transformers.CLIPTextModel(text),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        tokenizer=None,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to("cuda", torch.float16)


def results_of(pipeline):
    """One prediction of the UNet, and then the images from a few steps."""
    torch.manual_seed(1)
    text = pipeline.text_encoder(torch.randint(100, (4, 7), device="cuda"))[0]
    latents = torch.randn(4, 4, 8, 8, device="cuda").half()
    width = pipeline.unet.config.time_cond_proj_dim
    condition = width and torch.randn(4, width, device="cuda").half()
    noise = pipeline.unet(latents, 500, encoder_hidden_states=text, timestep_cond=condition)[0]
    images = pipeline(
        prompt_embeds=text[:2],
        negative_prompt_embeds=text[2:],
        latents=latents[:2],
        num_inference_steps=2,
        guidance_scale=2,
        output_type="pt",
    ).images
    return noise.float(), images.float()


def error_of(variant):
    pipeline = make_pipeline(variant)
    expected = results_of(pipeline)
    deepspeed.init_inference(pipeline, dtype=torch.float16, replace_with_kernel_inject=True)
    layers = {type(each).__name__ for each in pipeline.unet.modules()}
    assert {"DeepSpeedDiffusersAttention", "DeepSpeedDiffusersTransformerBlock"} <= layers
    pairs = zip(results_of(pipeline), expected, strict=True)
    return torch.stack([(a - b).abs().max() / b.std() for a, b in pairs]).max().item()


with torch.no_grad():
    errors = {variant: error_of(variant) for variant in VARIANTS}
kernels = [kernel["name"] for kernel in ds_jit.stats()["kernels"]]
print(json.dumps({"errors": errors, "kernels": kernels}))
