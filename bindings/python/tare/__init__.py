"""tare, a tensor-graph inference runtime that knows every byte before it runs.

>>> model = tare.Model("model.gguf")
>>> print(model.generate("Once upon a time", max_tokens=40))
"""

from ._calls import BudgetError as BudgetError
from ._calls import CancelledError as CancelledError
from ._calls import ContextError as ContextError
from ._calls import Error as Error
from ._declared import *
from ._declared import text as _text
from ._native import lib as _lib
from .chat import Chat as Chat
from .chat import ChatFormat as ChatFormat
from .embedding import Embedder as Embedder
from .files import Checkpoint as Checkpoint
from .files import Tokenizer as Tokenizer
from .graph import Graph as Graph
from .graph import Tensor as Tensor
from .model import CONTEXT_MAX as CONTEXT_MAX
from .model import Model as Model
from .plan import Plan as Plan
from .plan import Program as Program
from .plan import Session as Session
from .runtime import Runtime as Runtime
from .sequence import Context as Context
from .sequence import Sequence as Sequence
from .speech import Speaker as Speaker

__version__: str = _text(_lib.tare_version())
