"""The assembler pass: rewrites a compiler's output so that it is safe in a domain. This folder
reads assembly and follows its control flow; each subfolder knows one processor."""
