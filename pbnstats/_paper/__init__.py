"""The experiments of Watanabe and Matsui, rerun and set beside their published figures."""
