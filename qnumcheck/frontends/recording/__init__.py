"""What the front ends share that record a framework while it runs.

Such a front end subclasses ``front_end.RecordingFrontEnd`` and tells a ``recorder.Recorder`` of
each operation. ``memory.Memory`` follows views and writes in place for it.

In the lockstep, the last step of an operation gives the framework's own result. Steps before it
cannot be seen, and are taken to round correctly.
"""
