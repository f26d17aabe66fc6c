"""Why a pod is pending, which rules are broken, and what `repair` would move."""
