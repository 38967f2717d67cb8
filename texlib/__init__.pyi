from . import datasets as datasets
from .reading import read_image as read_image
