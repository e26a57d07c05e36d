"""The interface between the trainer and a domain: the protocol, random keys and user errors.

Importing this package configures the process for TensorFlow without importing TensorFlow.
"""

from uedcore import process_setup

process_setup.configure_tensorflow()
process_setup.suppress_import_warnings()
