"""The C ABI: stand-ins for ROCm's libraries that forward to the Python runtime.

`table.export` declares each call once, by its C prototype. The libraries, the headers, the marshalling, the
text in traces and the list in the manual all come from that.
"""
