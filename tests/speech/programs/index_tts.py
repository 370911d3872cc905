"""A wrapper that calls GPT-2 as IndexTTS 2 does, which is not on PyPI.

It has embeddings of its own and a left-padded prefix, searches with three beams, and keeps the
cache as tuples, which it reorders itself.
"""

import torch
from comparison import DEVICE, compare, randomize
from torch import nn
from transformers import GenerationMixin, GPT2Config, GPT2Model, GPT2PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithCrossAttentions

CODES, WIDTH, PREFIX, BEAMS = 300, 320, 20, 3


class Speaker(GPT2PreTrainedModel, GenerationMixin):
    _supports_cache_class = False

    def __init__(self, config):
        super().__init__(config)
        self.transformer = GPT2Model(config)
        del self.transformer.wte, self.transformer.wpe
        self.transformer.wpe = lambda places: torch.zeros(
            *places.shape, WIDTH, device=places.device
        )
        self.codes, self.places = nn.Embedding(CODES, WIDTH), nn.Embedding(100, WIDTH)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, CODES))
        self.prefix = None

    def prepare_inputs_for_generation(self, input_ids, attention_mask, past_key_values=None, **_):
        positions = (attention_mask.cumsum(-1) - 1).masked_fill(attention_mask == 0, 0)
        return {
            "input_ids": input_ids[:, -1:],
            "attention_mask": attention_mask,
            "position_ids": positions[:, -1:] if past_key_values else positions,
            "past_key_values": past_key_values,
        }

    def forward(self, input_ids, attention_mask, position_ids, past_key_values, return_dict):
        embeddings = self.codes(input_ids) + self.places.weight[attention_mask.shape[1] - PREFIX]
        if not past_key_values:
            embeddings = torch.cat([self.prefix.repeat_interleave(BEAMS, 0), embeddings], 1)
        output = self.transformer(
            inputs_embeds=embeddings,
            past_key_values=past_key_values,
            attention_mask=attention_mask,
            position_ids=position_ids,
            head_mask=None,
            use_cache=True,
            return_dict=return_dict,
        )
        return CausalLMOutputWithCrossAttentions(
            logits=self.head(output[0]), past_key_values=output.past_key_values
        )

    @staticmethod
    def _reorder_cache(past, order):
        return tuple(tuple(part.index_select(0, order) for part in pair) for pair in past)


def speak(use_deepspeed):
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=CODES, n_embd=WIDTH, n_head=5, n_layer=4, eos_token_id=None)
    model = Speaker(config).to(DEVICE).eval()
    randomize(model)
    if use_deepspeed:
        import deepspeed

        settings = {"mp_size": 1, "replace_with_kernel_inject": True, "dtype": torch.float32}
        model = deepspeed.init_inference(model=model, **settings).module.eval()
    assert ("forward" in vars(model.transformer)) == use_deepspeed

    torch.manual_seed(1)
    model.prefix = torch.randn(2, PREFIX, WIDTH, device=DEVICE)
    mask = (torch.arange(PREFIX + 1) >= torch.tensor([[0], [6]])).long().to(DEVICE)
    output = model.generate(
        torch.ones_like(mask),
        attention_mask=mask,
        do_sample=True,
        top_k=30,
        top_p=0.8,
        repetition_penalty=10.0,
        num_beams=BEAMS,
        max_new_tokens=40,
        pad_token_id=0,
        return_dict_in_generate=True,
        output_logits=True,
    )
    return {"codes": output.sequences, "logits": torch.stack(output.logits)}


compare(speak)
