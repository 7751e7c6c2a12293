from .distributions import Categorical as Categorical
from .errors import BayesEmulWarning as BayesEmulWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import ExtrapolationWarning as ExtrapolationWarning
from .errors import ModelWarning as ModelWarning
from .storage import load as load
from .tables import read_table as read_table

__version__: str
