"""`tpt`, `c-tpt` and `rlcf`: gradient steps on the prompt's first words, for one image at a time."""

import math
from abc import abstractmethod

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ratta._encoders.models.torch_encoder import TorchEncoder
from ratta._inputs.classes.prompts import fill
from ratta._research.interface import Answer, Method, Query
from ratta._research.rivals.view_sets import usual_views
from ratta._research.task import Task
from ratta._research.tensors import confident_views, unit

_USUAL_PREFIX = "a photo of a"
_CLASSES_AT_ONCE = 32
_CONFIDENT_SHARE = 0.1
"""TPT's rho: the share of the views that the loss is taken over."""

_TPT_RATE = 5e-3
_TPT_DECAY = 0.01
_TPT_STEPS = 1
_DISPERSION_WEIGHT = 50
"""C-TPT's lambda."""
_DISPERSION_WEIGHT_UNDER_SHIFT = 20

_RLCF_RATE = 7e-3
_RLCF_DECAY = 5e-4
_RLCF_STEPS = 3
_RLCF_STEPS_FOR_TRANSFER = 5
_REWARD_WEIGHT = 2.5
"""CLIPScore's w."""
_REWARDED_CLASSES = 3
"""RLCF's K."""


class SoftPrompt:
    """The class prompts, with the token embeddings before the name left open."""

    def __init__(self, encoder: TorchEncoder, template: str, names: tuple[str, ...]) -> None:
        self._encoder = encoder
        prefix = template.partition("{}")[0].strip()
        prompts = [fill(template, name) for name in names]
        tokens, _ = encoder.tokenize(["", prefix, *prompts])
        tokens = tokens.to(encoder.device)
        with_prefix = tokens[1:]
        # What even the empty text starts with is a start token, which CLIP has and SigLIP lacks.
        self.span = slice(_shared_length(tokens), _shared_length(with_prefix))
        self._tokens = with_prefix[1:]
        self.start = encoder.token_embedding(with_prefix[0, self.span]).detach().float()

    def class_vectors(self, prompt: Tensor) -> Tensor:
        """[prompt tokens, width] to [classes, dim]."""
        blocks = self._tokens.split(_CLASSES_AT_ONCE)
        if len(blocks) == 1 or not prompt.requires_grad:
            return torch.cat([self._encode(block, prompt) for block in blocks])
        # Recomputing each block on the way back keeps memory flat in the number of classes.
        return torch.cat([checkpoint(self._encode, block, prompt, use_reentrant=False) for block in blocks])

    def _encode(self, tokens: Tensor, prompt: Tensor) -> Tensor:
        def substitute(module: object, inputs: object, embedded: Tensor) -> Tensor:
            embedded = embedded.clone()
            embedded[:, self.span] = prompt
            return embedded

        with self._encoder.token_embedding.register_forward_hook(substitute):
            return unit(self._encoder.text_tower(tokens).float()).cpu()


class PromptTuning(Method):
    costly = True

    def __init__(self, task: Task, rate: float, decay: float, steps: int, augmix: bool) -> None:
        template = task.templates[0]
        if template.startswith("{}"):
            task.note(f'The template has no words before the name to tune, so "{_USUAL_PREFIX}" was added.')
            template = f"{_USUAL_PREFIX} {template}"
        self.prompt = SoftPrompt(task.texts.encoder.in_torch(), template, task.texts.classes.spoken)
        self.untuned = self.prompt.class_vectors(self.prompt.start)
        self.views = usual_views(task, "augmix" if augmix else "crops")
        self.scale = task.logit_scale
        self.rate = rate
        self.decay = decay
        self.steps = steps

    @abstractmethod
    def loss(self, views: Tensor, class_vectors: Tensor) -> Tensor:
        """Of the confident views [views, dim], under the tuned [classes, dim]."""

    def tune(self, views: Tensor) -> Tensor:
        """Return the prompt for one image. It and the optimiser start afresh each time."""
        logits = self.scale * views @ self.untuned.T
        kept = views[confident_views(logits, _CONFIDENT_SHARE)]
        prompt = self.prompt.start.clone().requires_grad_()
        optimiser = torch.optim.AdamW([prompt], self.rate, weight_decay=self.decay)
        with torch.enable_grad():
            for _ in range(self.steps):
                optimiser.zero_grad()
                loss = self.loss(kept, self.prompt.class_vectors(prompt))
                loss.backward()
                optimiser.step()
        return prompt.detach()

    def answer(self, query: Query) -> Answer:
        tuned = self.prompt.class_vectors(self.tune(query.views))
        image = query.views[0]
        before = (self.scale * self.untuned @ image).softmax(0)
        after = (self.scale * tuned @ image).softmax(0)
        return Answer(after, before)


class Tpt(PromptTuning):
    """Shu et al., 2022."""

    def __init__(self, task: Task, rate: float = _TPT_RATE) -> None:
        super().__init__(task, rate, _TPT_DECAY, _TPT_STEPS, augmix=task.settings.regime == "transfer")

    def loss(self, views: Tensor, class_vectors: Tensor) -> Tensor:
        return marginal_entropy(self.scale * views @ class_vectors.T)


class CalibratedTpt(PromptTuning):
    """Yoon et al., 2024."""

    def __init__(self, task: Task, rate: float = _TPT_RATE, weight: float | None = None) -> None:
        regime = task.settings.regime
        super().__init__(task, rate, _TPT_DECAY, _TPT_STEPS, augmix=regime != "imagenet")
        if weight is None:
            weight = _DISPERSION_WEIGHT_UNDER_SHIFT if regime == "shift" else _DISPERSION_WEIGHT
        self.weight = weight

    def loss(self, views: Tensor, class_vectors: Tensor) -> Tensor:
        logits = self.scale * views @ class_vectors.T
        return marginal_entropy(logits) - self.weight * dispersion(class_vectors)


class Rlcf(PromptTuning):
    """Zhao et al., 2024, rewarded by the classifier's own model, as in the RA-TTA paper."""

    def __init__(self, task: Task, rate: float = _RLCF_RATE) -> None:
        transfer = task.settings.regime == "transfer"
        steps = _RLCF_STEPS_FOR_TRANSFER if transfer else _RLCF_STEPS
        super().__init__(task, rate, _RLCF_DECAY, steps, augmix=transfer)
        self.floor = 0 if task.texts.encoder.logit_bias is None else -math.inf
        if self.floor:
            task.note("Rewards are not clamped at zero, because this model's cosines are often negative.")

    def loss(self, views: Tensor, class_vectors: Tensor) -> Tensor:
        rewards = _REWARD_WEIGHT * (views @ self.untuned.T).clamp(min=self.floor)
        return policy_loss(self.scale * views @ class_vectors.T, rewards)


def marginal_entropy(logits: Tensor) -> Tensor:
    """Return the entropy of the mean prediction over [views, classes]."""
    mean = logits.log_softmax(-1).logsumexp(0) - math.log(len(logits))
    return -(mean.exp() * mean).sum()


def dispersion(class_vectors: Tensor) -> Tensor:
    return (class_vectors - class_vectors.mean(0)).norm(dim=-1).mean()


def policy_loss(logits: Tensor, rewards: Tensor, top: int = _REWARDED_CLASSES) -> Tensor:
    """Both are [views, classes]. Each view's leading classes are pushed by their reward less their mean."""
    leading = logits.topk(min(top, logits.shape[1])).indices
    earned = rewards.gather(1, leading)
    advantages = earned - earned.mean(1, keepdim=True)
    return -(advantages * logits.log_softmax(-1).gather(1, leading)).mean()


def _shared_length(tokens: Tensor) -> int:
    """Count the tokens that all of [texts, tokens] start with."""
    same_in_all = (tokens == tokens[0]).all(0)
    return int(same_in_all.cumprod(0).sum())
