"""A span extractor: it scores whole spans, and a token is as toxic as the spans that hold it."""

import torch
from torch import Tensor, nn

# The scores of the lengths are kept this many times smaller, so that they learn as fast as the rest.
LENGTH_RATE = 10
# Keeps the odds of all spans, and their sum, within fp32.
HIGHEST_SCORE = 30


class SpanHead(nn.Linear):
    """A span's score adds up those of its first token, its last one, its mean token and its length.

    A token's odds are the sum of the odds of its spans. So it trains on the tagger's targets, votes beside
    taggers, and has the same decoder. A longer passage is marked as several spans that touch.
    """

    def __init__(self, width: int, longest: int) -> None:
        super().__init__(width, 3)
        self.lengths = nn.Parameter(-torch.arange(longest) / LENGTH_RATE)

    def extract(self, hidden: Tensor, ends: Tensor | int) -> Tensor:
        """Two logits for each row, as a tagger gives. `ends` has where each row's sequence ends."""
        count, longest = hidden.size(0), len(self.lengths)
        first, inside, last = self(hidden).float().T
        rows, steps = torch.arange(count, device=hidden.device), torch.arange(longest, device=hidden.device)

        def ahead(values: Tensor) -> Tensor:
            padded = nn.functional.pad(values, (0, longest))
            return torch.stack([padded[step : step + count] for step in range(longest)])

        # Lengths x first tokens. Sums stand for cumsum, which CUDA refuses in deterministic mode.
        holds = (steps[:, None] >= steps)[:, :, None]
        mean = (holds * ahead(inside)).sum(1) / (steps[:, None] + 1)
        scores = first + mean + ahead(last) + LENGTH_RATE * self.lengths[:, None]
        odds = scores.clamp(-HIGHEST_SCORE, HIGHEST_SCORE).exp() * (rows + steps[:, None] < ends)
        reaching = nn.functional.pad((holds * odds[:, None]).sum(0), (longest, 0))
        held = [reaching[step, longest - step : longest - step + count] for step in range(longest)]
        return nn.functional.pad(torch.log(torch.stack(held).sum(0) + 1e-20)[:, None], (1, 0))


def token_logits(head: nn.Module, hidden: Tensor, ends: Tensor | int) -> Tensor:
    return head.extract(hidden, ends) if isinstance(head, SpanHead) else head(hidden)
