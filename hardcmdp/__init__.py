"""How many samples does a learner need on a provably hard problem, and is the theorem's rate right?"""

import lazy_loader

from hardcmdp import registry as _registry

__version__ = "1.2.0"

# Importing the package only registers the ids. The API, listed in __init__.pyi, loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

for _name, _construction in _registry.IDS.items():
    _registry.register(f"{_registry.NAMESPACE}/{_name}", _construction)
