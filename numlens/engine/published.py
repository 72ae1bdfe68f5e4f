"""The models that shipped results were made with. The names of those files are made from their samples."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    hub_name: str
    commit: str
    weights: str  # `contents.weights_digest` at that commit, so that a download need not be read to be known
    #: `Checkpoint.digest` with the configuration as it was published, and as transformers saves it again.
    digests: tuple[str, ...]


#: By sample.
PUBLISHED = {
    "91f105c79c56307f": Published(
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        "06ed74f8b6f023befe8f3ad0b6312fec",
        ("63fa01e149f3756b", "e10a381dbe823e0f"),
    ),
    "a032e2c7aadf0816": Published(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "31b70e2e869a7173562077fd711b654946d38674",
        "85405542161d48560fd842b38151d69c",
        ("7a938fbf811ca2a1", "66d7a474359d17dc"),
    ),
    "fbc1c5a25a30d31e": Published(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "a10cc1512eabd3dde888204e902eca88bddb4951",
        "380a115133961ddecf8bc90a3f3baa87",
        ("0ab257bbd4a6c2e3", "d38775271d44bd3d"),
    ),
    "5a8e1aa194b5dceb": Published(
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
        "33f494bd8420642c05b799596c05cd7c",
        ("76d8d62d5ca738a1", "e763e1977dcfb965"),
    ),
    "4de27ac6d0998899": Published(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "1bf191b250c1ed16cb14eab25fb0ee99",
        ("ce143322267507ca", "a2e5ec777aa3d208"),
    ),
}


def sample_of(hub_name: str) -> str:
    return next(sample for sample, model in PUBLISHED.items() if model.hub_name == hub_name)
