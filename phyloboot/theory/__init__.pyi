from . import bounds as bounds
from .laws import SupportLaw as SupportLaw
from .normal import analytic_support as analytic_support
from .problems import PROBLEMS as PROBLEMS
from .selection import model_support as model_support
from .star import lowest_below as lowest_below
from .star import star_tail as star_tail
