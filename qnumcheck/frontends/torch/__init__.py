"""The front end for torch, which records the operations that reach its dispatcher."""
