"""Learn which calls to distrust from their sequence context, after ContextNN."""
