"""What the front ends share that record a framework while it runs.

Such a front end subclasses ``front_end.RecordingFrontEnd`` and tells a ``recorder.Recorder`` of
each operation. ``memory.Memory`` follows views and writes in place for it.
"""
