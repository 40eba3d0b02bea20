"""Give the reference the docstrings as they are at run time, since the two networks share most of theirs."""

import inspect

import griffe


class AtRunTime(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if cls.docstring and "{shared}" in cls.docstring.value:
            cls.docstring.value = inspect.getdoc(griffe.dynamic_import(cls.path))
