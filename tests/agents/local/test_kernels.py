"""The CPU's attention arithmetic, against torch's own in double precision."""

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("name", ["products", "flash"])
@pytest.mark.parametrize("offset", [0, 40, -40, 300, -300])
def test_scores_too_large_or_small_to_round_or_exponentiate_are_shifted(name, dtype, tolerance, offset):
    from agents.local.fast_path.kernels import CPU_KERNELS

    generator = torch.Generator().manual_seed(0)
    query, key, value = (
        torch.randn(heads, n, 8, generator=generator) for heads, n in ((4, 5), (2, 9), (2, 9))
    )
    query[..., 0], key[..., 0] = 2 * offset, 1
    query, key, value = (tensor.to(getattr(torch, dtype)) for tensor in (query, key, value))
    bias = torch.full((5, 9), -torch.inf).triu(5)
    expected = torch.nn.functional.scaled_dot_product_attention(
        query.double(), key.double(), value.double(), bias.double(), scale=0.5, enable_gqa=True
    )
    found = CPU_KERNELS[name].masked(query, key, value, 0.5, bias[:, 4:].to(query))
    assert (found - expected).abs().max() < tolerance


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("family", "is_like_llama"), [("llama", True), ("gemma", False)])
def test_only_modules_that_compute_the_same_take_a_shortcut(tiny, family, is_like_llama, dtype):
    import transformers

    from agents.local.fast_path import onednn, shortcuts

    model = transformers.AutoModelForCausalLM.from_pretrained(tiny(family), dtype=dtype)
    shortcuts.fuse_norms(model)
    onednn.pack_weights(model, fuse=True)
    layer = model.model.layers[0]
    # Gemma adds one to a norm's weights, and has GELU where Llama has SiLU.
    assert ("forward" in vars(layer.input_layernorm)) == is_like_llama
    assert ("forward" in vars(layer.mlp)) == (is_like_llama and onednn.is_usable(model.dtype))
