using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Services.AddSingleton(_ => new Churn()); // One instance serves all threads.

var app = builder.Build();
app.MapPost("/churn", (Churn.Input customer, Churn model) =>
{
    try
    {
        return Results.Ok(model.Predict(customer));
    }
    catch (ArgumentException refusal) // The trained model would refuse this row too.
    {
        return Results.Problem(refusal.Message, statusCode: StatusCodes.Status400BadRequest);
    }
});
app.Run();
