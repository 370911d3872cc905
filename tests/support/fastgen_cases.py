"""Models for programs/fastgen.py, each with settings that DeepSpeed alone would get wrong."""

LONG = {"original_max_position_embeddings": 64, "factor": 8.0}
LLAMA_3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **LONG}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [3.0] * 24, "long_factor": [9.0] * 24}
LONG_ROPE["partial_rotary_factor"] = 0.75
SLIDING = {"use_sliding_window": True, "sliding_window": 40, "max_window_layers": 1}
# A token takes all experts, so that rounding cannot change its choice.
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 320}
EXPERTS["shared_expert_intermediate_size"] = 640
FALCON = {"layer_norm_epsilon": 1e-2, "rope_theta": 50.0}
EPSILON = {"rms_norm_eps": 1e-2}

# By name: the start of the class's name in transformers, and its settings.
RUNNING = {
    "llama": ("Llama", {**EPSILON, "sliding_window": 9}),  # transformers ignores that window.
    "llama 3.1": ("Llama", {"rope_scaling": LLAMA_3, "hidden_act": "gelu_pytorch_tanh"}),
    "yarn": ("Llama", {"rope_scaling": {"rope_type": "yarn", **LONG}}),
    "mistral": ("Mistral", {**EPSILON, "sliding_window": 40}),
    "mixtral": ("Mixtral", {"num_local_experts": 4}),
    "sliding mixtral": ("Mixtral", {"num_local_experts": 2, "sliding_window": 129}),
    "opt": ("OPT", {}),
    "galactica": ("OPT", {"activation_function": "gelu"}),
    "falcon": ("Falcon", {**FALCON, "ffn_hidden_size": 320, "activation": "relu"}),
    "falcon with all heads": ("Falcon", {**FALCON, "multi_query": False}),
    "falcon 40b": ("Falcon", {**FALCON, "new_decoder_architecture": True, "num_kv_heads": 2}),
    "phi": ("Phi", {"layer_norm_eps": 1e-2, "hidden_act": "relu"}),
    "phi 3": ("Phi3", {**EPSILON, "sliding_window": 40}),
    "phi 4": ("Phi3", {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 300}),
    "qwen2": ("Qwen2", {**EPSILON, **SLIDING, "hidden_act": "relu"}),
    "qwen2 moe": ("Qwen2Moe", {**SLIDING, **EXPERTS}),
    "exaone": ("Exaone4", {"sliding_window": 40, "sliding_window_pattern": 2}),
}

# These also have what their error says.
REFUSED = {
    "alibi": ("Falcon", {"alibi": True}, "alibi=True"),
    "untied opt": ("OPT", {"tie_word_embeddings": False}, "tie_word_embeddings=False"),
    "bidirectional": ("Llama", {"is_causal": False}, "is_causal=False"),
    "wide heads": ("Llama", {"head_dim": 128, "num_key_value_heads": 8}, "head_dim=128"),
    "mish": ("Qwen2", {"hidden_act": "mish"}, "activation mish"),
    "past opt's positions": ("OPT", {"max_position_embeddings": 200}, "only up to 200"),
    "past the short factors": (
        "Phi3",
        {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 200},
        "only up to 200",
    ),
    "unknown token": ("Llama", {"vocab_size": 8}, "tokens from 0 to 7"),
}
