"""Tiny encoders with random weights and real tokenizers of each kind, made without a download."""

import shutil
import string
from collections import Counter

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings

_SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def make_encoder(family, folder, **shape):
    """`shape` replaces settings of the tiny configuration."""
    kind = {"roberta": _byte_level, "modernbert": _byte_level, "xlm-roberta": _metaspace}.get(
        family, _word_piece
    )
    backend = kind([post.text for post in load_posts("sample:train", DataSettings())])
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, cls_token="<s>", pad_token="<pad>", sep_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)
    extra = {
        "distilbert": {"hidden_dim": 64},
        "modernbert": {
            "local_attention": 8,
            "bos_token_id": 0,
            "eos_token_id": 2,
            "cls_token_id": 0,
            "sep_token_id": 2,
        },
    }.get(family, {})
    common = {"vocab_size": backend.get_vocab_size(), "pad_token_id": 1, "max_position_embeddings": 130}
    config = transformers.AutoConfig.for_model(family, **common | _SHAPE | extra | shape)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def _word_piece(texts):
    # Built by hand, as the WordPiece trainer breaks ties differently on every run.
    split = pre_tokenizers.BertPreTokenizer()
    counts = Counter(word for text in texts for word, _ in split.pre_tokenize_str(text.lower()))
    letters = string.ascii_lowercase + string.digits
    pieces = [*_SPECIAL, *string.punctuation, *letters, *(f"##{letter}" for letter in letters)]
    pieces += sorted(word for word, count in counts.items() if count > 1 and word not in pieces)
    tokenizer = Tokenizer(
        models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="<unk>")
    )
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), split
    return tokenizer


def _byte_level(texts):
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _byte_pairs(texts, split, split.alphabet())


def _metaspace(texts):
    return _byte_pairs(texts, pre_tokenizers.Metaspace(), [])


def _byte_pairs(texts, split, alphabet):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = split
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=_SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def publish(cache, name, folder, commit):
    """Make a saved encoder the newest revision of `name`, in a cache of the Hub."""
    repository = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(commit)
