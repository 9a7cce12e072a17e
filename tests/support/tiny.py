"""Tiny CLIP and SigLIP models with random weights, and images to give them."""

import string

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 40), "blue": (30, 40, 220)}
TOWER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = "a photo of the red green blue which is has thing".split()  # noqa: SIM905


def save_model(folder, family, seed=0):
    torch.manual_seed(seed)
    pieces = [*string.printable[:94], *(f"##{each}" for each in string.printable[:94])]
    vocabulary = dict.fromkeys(["<pad>", "<unk>", "<s>", "</s>", *WORDS, *pieces])
    tokenizer = Tokenizer(
        models.WordPiece({word: at for at, word in enumerate(vocabulary)}, unk_token="<unk>")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>" if family == "clip" else "$A </s>", special_tokens=[("<s>", 2), ("</s>", 3)]
    )
    fast = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>"
    )
    fast.save_pretrained(folder)
    text = TOWER | {"vocab_size": len(vocabulary), "max_position_embeddings": 64}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    vision = TOWER | {"image_size": 32, "patch_size": 8}
    if family == "clip":
        config = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=32)
        model = transformers.CLIPModel(config)
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    elif family == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision))
        processor = transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32})
    else:
        vision = TOWER | {"num_patches": 16, "patch_size": 8}
        model = transformers.Siglip2Model(transformers.Siglip2Config(text_config=text, vision_config=vision))
        processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    model.logit_scale.data.fill_(3.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_dinov2(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 28}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    return folder


def picture(colour="red", seed=0, size=(48, 40)):
    noise = np.random.default_rng(seed).normal(0, 40, (5, 5, 3))
    blotches = Image.fromarray((noise + COLOURS[colour]).clip(0, 255).astype(np.uint8))
    return blotches.resize(size, Image.Resampling.BICUBIC)


def write_pictures(folder, count, start=0, colours=tuple(COLOURS)):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:03}.png" for number in range(start, start + count)]
    for number, path in enumerate(paths, start):
        picture(colours[number % len(colours)], number).save(path)
    return paths


def descriptions(count=6):
    return {name: [f"the {name} thing is {name} {at}" for at in range(count)] for name in COLOURS}
