"""From a name to an embedder: a hub name, a folder, or provider:model."""

from numlens.engine import hub
from numlens.progress import Progress, silent
from numlens.scales.embedding import DEFAULT_EMBEDDER, Embedder
from numlens.scales.hosted import HostedEmbedder, is_hosted
from numlens.scales.local import LocalEmbedder


def find_embedder(name: str, *, device: str | None = None) -> Embedder | None:
    """The embedder, or None if it needs a download. Never uses the network."""
    if is_hosted(name):
        return HostedEmbedder(name)
    checkpoint = hub.find(name, embedder=True)
    return LocalEmbedder(checkpoint, device) if checkpoint else None


def load_embedder(
    name: str = DEFAULT_EMBEDDER,
    *,
    device: str | None = None,
    dtype: str | None = None,
    prefix: str | None = None,
    progress: Progress = silent,
) -> Embedder:
    """A sentence-transformers model, downloaded if need be, or a hosted one such as openai:text-embedding-3-small.

    `prefix` goes before every sentence, in place of the one that the model asks for.
    """
    if is_hosted(name := str(name)):
        return HostedEmbedder(name, prefix or "")
    return LocalEmbedder(hub.fetch(name, progress, embedder=True), device, dtype, prefix)
