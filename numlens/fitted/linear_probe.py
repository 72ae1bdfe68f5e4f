"""The linear probes of subspace files of format 1. They can be read and tested, but no repair is made from them."""

import numpy as np

from numlens.errors import StoredFileError
from numlens.fitted.subspaces import Subspaces
from numlens.task.positions import PairRun

#: The control probe sees so many tokens' embeddings side by side, ending at the site.
_WINDOW = 12


def linear_readings(subspaces: Subspaces, asked: PairRun) -> tuple[float, float]:
    """The Quantity Margin from the residual at the subspaces' place, and from the input embeddings."""
    if subspaces.probe is None or subspaces.embedding_probe is None:
        raise StoredFileError("These subspaces have no probe, which a repair needs. Train them again.")
    question = asked.placed.question
    residual = asked.placed.trace.residuals[subspaces.about.layer][asked.nodes[subspaces.about.token]]
    window = asked.model.embeddings([question.prompt_ids[max(0, question.site - back)] for back in range(_WINDOW)])
    return (
        float(np.append(residual.float().cpu().numpy(), 1) @ subspaces.probe),
        float(np.append(window.cpu().numpy(), 1) @ subspaces.embedding_probe),
    )
