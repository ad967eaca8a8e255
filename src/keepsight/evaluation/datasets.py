# provisional
import numpy as np
from keepsight.media.pictures import *
from keepsight.media.tables import read_numbers
