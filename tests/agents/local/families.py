"""Tiny random-weight models of the paper's families, with templates that show each family's traps."""

import json

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from agents import Wording

WINDOW = 24
CONTROLS = [
    *("<pad>", "<bos>", "<eos>", "<turn>", "<end>", "<boi>", "<eoi>", "<soft>"),
    *("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>", "<|video|>"),
]
ID = {name: index for index, name in enumerate(CONTROLS)}

# Writes its own BOS, prints today's date unless given one, and trims, which would print a list as text.
LLAMA = (
    "{{ bos_token }}<turn>system\nToday: "
    "{{ date_string if date_string is defined else strftime_now('%d %b %Y') }}<end>"
    "{% for m in messages %}<turn>{{ m.role }}\n\n{{ m.content | trim }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n\n{% endif %}"
)
# Adds a system turn, and fails on content that is not a string.
QWEN = (
    "<turn>system\nBe helpful.<end>\n{% for m in messages %}"
    "{{ '<turn>' + m.role + '\n' + m.content + '<end>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
# The newest reply opens with a block that remembered replies lack, so a prompt is no prefix of the next.
THINKING = (
    "{% for m in messages %}<turn>{{ m.role + '\n' }}"
    "{% if loop.last and m.role == 'assistant' %}(no thoughts) {% endif %}{{ m.content + '<end>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<turn>assistant\n(no thoughts) {% endif %}"
)
# As Gemma 4's: the empty thinking block is in the generation prompt, and in no reply that is written out.
GENERATION_THINKS = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role + '\n' }}"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
    "{{ '<soft>' if p.type == 'image' else p.text }}{% endfor %}{% endif %}{{ '<end>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n(no thoughts)\n{% endif %}"
)
# Refuses roles that do not alternate from the user's, and trims each text.
GEMMA = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if (m.role == 'user') != (loop.index0 is even) %}{{ raise_exception('roles must alternate') }}"
    "{% endif %}<turn>{{ 'user\n' if m.role == 'user' else 'model\n' }}"
    "{% if m.content is string %}{{ m.content | trim }}{% else %}{% for p in m.content %}"
    "{{ '<boi>' if p.type == 'image' else p.text | trim }}{% endfor %}{% endif %}{{ '<end>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<turn>model\n{% endif %}"
)
# Roles are plain text, and only the assistant's turn ends with a control token.
OLMO = (
    "{{ bos_token }}{% for m in messages %}{{ '|' + m.role + '|\n' + m.content }}"
    "{{ eos_token if m.role == 'assistant' else '' }}{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}|assistant|\n{% endif %}"
)
QWEN_VL = (
    "{% for m in messages %}<turn>{{ m.role + '\n' }}{% for p in m.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if p.type == 'image' else p.text }}{% endfor %}"
    "{{ '<end>\n' }}{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)

SHAPE = {
    "vocab_size": 512,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    # Wide enough that attention is sharp, so that a wrong mask or position moves the scores.
    "initializer_range": 0.2,
    "pad_token_id": ID["<pad>"],
    "bos_token_id": ID["<bos>"],
    "eos_token_id": ID["<end>"],
}
GEMMA_SHAPE = SHAPE | {
    "head_dim": 8,
    "query_pre_attn_scalar": 6,
    "sliding_window": WINDOW,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
}
# Its full layers have wider heads than its sliding ones, and its last layers reuse earlier keys.
GEMMA4_SHAPE = SHAPE | {
    "head_dim": 8,
    "global_head_dim": 16,
    "sliding_window": WINDOW,
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 512,
    "hidden_size_per_layer_input": 8,
    "final_logit_softcapping": 30.0,
}
QWEN3_5_SHAPE = SHAPE | {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 32,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
GPT_OSS_SHAPE = SHAPE | {
    "head_dim": 8,
    "sliding_window": WINDOW,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}
QWEN_IMAGE_IDS = {
    "image_token_id": ID["<|image_pad|>"],
    "video_token_id": ID["<|video_pad|>"],
    "vision_start_token_id": ID["<|vision_start|>"],
    "vision_end_token_id": ID["<|vision_end|>"],
}


def _gemma_vision():
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return tf.Gemma3Config(
        text_config=GEMMA_SHAPE,
        vision_config=vision | {"image_size": 24, "patch_size": 4},
        mm_tokens_per_image=9,
        boi_token_index=ID["<boi>"],
        eoi_token_index=ID["<eoi>"],
        image_token_index=ID["<soft>"],
    )


def _qwen_vision():
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    return tf.Qwen2_5_VLConfig(
        text_config=SHAPE | {"rope_parameters": rope},
        vision_config=vision | {"fullatt_block_indexes": [0], "initializer_range": 0.2},
        **QWEN_IMAGE_IDS,
    )


def _qwen3_vision(configure, text_config):
    rope = {
        "rope_type": "default",
        "rope_theta": 100.0,
        "mrope_section": [2, 1, 1],
        "partial_rotary_factor": 1,
    }
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    vision |= {"patch_size": 14, "num_position_embeddings": 16, "initializer_range": 0.2}
    if configure is tf.Qwen3VLConfig:
        vision["deepstack_visual_indexes"] = [0, 1]
    return configure(
        text_config=text_config | {"rope_parameters": rope, "head_dim": 8},
        vision_config=vision,
        **QWEN_IMAGE_IDS,
    )


def _gemma4_vision():
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"num_key_value_heads": 2, "head_dim": 8, "patch_size": 2, "pooling_kernel_size": 2}
    return tf.Gemma4Config(
        text_config=GEMMA4_SHAPE | {"use_bidirectional_attention": "vision"},
        vision_config=vision | {"position_embedding_size": 16, "initializer_range": 0.2},
        boi_token_id=ID["<boi>"],
        eoi_token_id=ID["<eoi>"],
        image_token_id=ID["<soft>"],
        video_token_id=ID["<|video|>"],
    )


def _llama4():
    experts = {"num_local_experts": 2, "intermediate_size_mlp": 48}
    # Two layers in three attend in chunks, and the third scales its queries by their positions.
    chunks = {"attention_chunk_size": WINDOW, "no_rope_layer_interval": 3, "floor_scale": WINDOW}
    return tf.Llama4TextConfig(**SHAPE, head_dim=8, **experts, **chunks)


def _nemotron():
    shape = {name: value for name, value in SHAPE.items() if name != "num_hidden_layers"}
    mamba = {"mamba_num_heads": 4, "mamba_head_dim": 8, "ssm_state_size": 8, "n_groups": 1, "chunk_size": 16}
    return tf.NemotronHConfig(**shape, **mamba, head_dim=8, hybrid_override_pattern="M*-M")


def _gpt2():
    ids = {name: value for name, value in SHAPE.items() if name.endswith("_id")}
    shape = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 2048, "initializer_range": 0.2}
    return tf.GPT2Config(vocab_size=512, **shape, **ids)


# name: (configuration, chat template, whether the tokenizer adds a BOS)
FAMILIES = {
    "llama": (lambda: tf.LlamaConfig(**SHAPE), LLAMA, True),
    "llama-base": (lambda: tf.LlamaConfig(**SHAPE), None, True),
    "qwen": (lambda: tf.Qwen2Config(**SHAPE), QWEN, False),
    "qwen-unclear": (lambda: tf.Qwen2Config(**SHAPE | {"eos_token_id": ID["<eos>"]}), QWEN, False),
    "thinking": (lambda: tf.Qwen3Config(**SHAPE, head_dim=8), THINKING, False),
    "gemma": (lambda: tf.Gemma3TextConfig(**GEMMA_SHAPE), GEMMA, True),
    "olmo-instruct": (lambda: tf.Olmo2Config(**SHAPE), OLMO, False),
    "gpt2": (_gpt2, None, False),
    "gemma-vision": (_gemma_vision, GEMMA, True),
    "qwen-vision": (_qwen_vision, QWEN_VL, False),
    "bloom": (lambda: tf.BloomConfig(vocab_size=512, hidden_size=32, initializer_range=0.2), None, False),
    "stray-window": (lambda: tf.LlamaConfig(**SHAPE, sliding_window=128), LLAMA, True),
    "lfm2": (lambda: tf.Lfm2Config(**SHAPE, full_attn_idxs=[1]), None, True),
    "qwen3.5": (lambda: tf.Qwen3_5TextConfig(**QWEN3_5_SHAPE), THINKING, False),
    "gpt-oss": (lambda: tf.GptOssConfig(**GPT_OSS_SHAPE), QWEN, False),
    "gemma2": (lambda: tf.Gemma2Config(**GEMMA_SHAPE, attn_logit_softcapping=2.0), GEMMA, True),
    "gemma4": (lambda: tf.Gemma4TextConfig(**GEMMA4_SHAPE), GENERATION_THINKS, True),
    "llama4": (_llama4, LLAMA, True),
    "nemotron": (_nemotron, QWEN, False),
    "qwen3-vision": (lambda: _qwen3_vision(tf.Qwen3VLConfig, SHAPE), QWEN_VL, False),
    "qwen3.5-vision": (lambda: _qwen3_vision(tf.Qwen3_5Config, QWEN3_5_SHAPE), QWEN_VL, False),
    "gemma4-vision": (_gemma4_vision, GENERATION_THINKS, True),
    "bert": (lambda: tf.BertConfig(**SHAPE), None, False),
}


def _tokenizer(template, adds_bos):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    wording = Wording()
    corpus = [wording.question, wording.naming, wording.example, "user assistant\n\n Mib Mi To [0.25, 0.5]"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=CONTROLS, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator(corpus, trainer)
    if adds_bos:
        bos = [("<bos>", ID["<bos>"])]
        core.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=bos)
    return {"tokenizer_object": core, "chat_template": template, "bos_token": "<bos>", "eos_token": "<eos>"}


def build(name, folder):
    """Save the family's model and all that goes with it."""
    configure, template, adds_bos = FAMILIES[name]
    torch.manual_seed(0)
    options = _tokenizer(template, adds_bos)
    if name == "gemma-vision":
        model = tf.AutoModelForImageTextToText.from_config(configure())
        # This projection starts as zeros, which would make all images alike.
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
        extra = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<soft>"}
        tokenizer = tf.TokenizersBackend(**options, extra_special_tokens=extra)
        pixels = tf.Gemma3ImageProcessorPil(size={"height": 24, "width": 24})
        tf.Gemma3Processor(pixels, tokenizer, template, image_seq_length=9).save_pretrained(folder)
    elif name == "gemma4-vision":
        model = tf.AutoModelForImageTextToText.from_config(configure())
        extra = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<soft>"}
        extra |= {
            "boa_token": "<|vision_start|>",
            "eoa_token": "<|vision_end|>",
            "audio_token": "<|image_pad|>",
        }
        tf.TokenizersBackend(**options, pad_token="<pad>", extra_special_tokens=extra).save_pretrained(folder)
        tf.Gemma4ImageProcessorPil(patch_size=2, pooling_kernel_size=2, max_soft_tokens=70).save_pretrained(
            folder
        )
        audio = {"feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"}}
        (folder / "processor_config.json").write_text(json.dumps(audio))
    elif name.endswith("-vision"):
        model = tf.AutoModelForImageTextToText.from_config(configure())
        tf.TokenizersBackend(**options).save_pretrained(folder)
        tf.Qwen2VLImageProcessorPil(size={"shortest_edge": 56**2, "longest_edge": 84**2}).save_pretrained(
            folder
        )
    else:
        model = tf.AutoModelForCausalLM.from_config(configure())
        tf.TokenizersBackend(**options).save_pretrained(folder)
    model.save_pretrained(folder)
