"""A stand-in for Tobii's native library, below the real Python bindings. It needs Linux and `cc`.

The real library sends network traffic when it looks for trackers, so it must never be loaded.
`install` puts a folder of gates first on the module path of this process and of its children. A
gate has the name of a binding. It loads the stand-in and then the real binding, and ends the
process unless the stand-in is what the binding got.
"""
